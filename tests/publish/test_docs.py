"""docs/output-tables.md says what the code does."""

import re
from pathlib import Path

import pyarrow as pa
import pytest

from pipeline.publish.manifest import FORMAT, Manifest
from pipeline.publish.tables import OUTPUTS
from pipeline.ranking.codes import REASONS, SHORT_REASONS
from tests.publish.runs import open_sql, publish

PAGE = (Path(__file__).parents[2] / "docs/output-tables.md").read_text("utf-8")


def section(heading):
    return re.search(rf"^#+ [^\n]*{heading}[^\n]*\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)[1]


def rows(heading):
    lines = re.findall(r"^\| (`.*) \|$", section(heading), re.M)
    return [(name.strip("`"), *rest) for name, *rest in (line.split(" | ") for line in lines)]


def example(heading):
    return re.search(r"```\w+\n(.*?)```", section(heading), re.S)[1]


@pytest.mark.parametrize("name", OUTPUTS)
def test_columns_types_and_keys(name):
    heading, item = f"`{name}`", name.replace("recommendations", "id") if "recomm" in name else "course_id"
    documented = pa.schema(
        pa.field(item if column == "course_id" else column, pa.type_for_alias(kind), null == "yes")
        for column, kind, null, _ in rows(heading)
    )
    assert documented == OUTPUTS[name].schema
    assert "Key: `{}`, `{}`.".format(*OUTPUTS[name].key) in section(heading)


def test_codes_and_manifest():
    assert dict(rows("Reason codes")) == REASONS
    assert dict(rows("Short list codes")) == SHORT_REASONS
    assert [*dict(rows("Manifest"))] == [*Manifest.model_fields]
    assert f"This is format {FORMAT}." in PAGE


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_the_examples_run(site):
    tables, names = publish(site.publisher(), "a"), {}
    exec(example("pandas").replace("WORKDIR", str(site.workdir)), names)
    assert names["tables"].keys() == tables.keys()
    with open_sql(site.settings["sql"]) as connection:
        assert connection.exec_driver_sql(example("SQL")).scalars().all() == [1, 2, 3]
