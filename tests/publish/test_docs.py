"""docs/output-tables.md says what the code does."""

import re
from pathlib import Path

import pytest

from pipeline.outputs.manifest import FORMAT, Manifest
from tests.publish.runs import open_sql, publish

PAGE = (Path(__file__).parents[2] / "docs/output-tables.md").read_text("utf-8")


def section(heading):
    return re.search(rf"^#+ [^\n]*{heading}[^\n]*\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)[1]


def rows(heading):
    lines = re.findall(r"^\| (`.*) \|$", section(heading), re.M)
    return [(name.strip("`"), *rest) for name, *rest in (line.split(" | ") for line in lines)]


def example(heading):
    return re.search(r"```\w+\n(.*?)```", section(heading), re.S)[1]


def test_the_manifest_is_documented():
    assert [*dict(rows("Manifest"))] == [*Manifest.model_fields]
    assert f"This is format {FORMAT}." in PAGE


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_the_examples_run(site):
    tables, names = publish(site.publisher(), "a"), {}
    exec(example("pandas").replace("WORKDIR", str(site.workdir)), names)
    assert names["tables"].keys() == tables.keys()
    with open_sql(site.settings["sql"]) as connection:
        assert connection.exec_driver_sql(example("SQL")).scalars().all() == [1, 2, 3]
