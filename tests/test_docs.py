"""The docs' examples work as written."""

import re
import runpy
import shlex
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from pipeline.cli.parser import build_parser
from pipeline.outputs.registry import OUTPUTS
from pipeline.settings import load
from tests.commands import command
from tests.nights import AS_OF
from tests.tiny import current_lists, write_site

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(languages, pages=PAGES):
    return [
        pytest.param(text, id=f"{page.stem}-{place}")
        for page in pages
        for place, text in enumerate(
            re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
        )
    ]


def commands(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    words = (
        shlex.split(re.split(r" [>|&]", line)[0], comments=True)
        for line in lines
        if re.match(r"(\.venv/bin/)?nextterm ", line)
    )
    return [line[1:] for line in words]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_settings_examples_load(text, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(variable, "secret")
    (tmp_path / "example.yaml").write_text(text, "utf-8")
    assert load(tmp_path / "example.yaml").model_fields_set - {"workdir"}


def test_commands_parse():
    found = [words for block in blocks("sh|bash|console") for words in commands(block.values[0])]
    assert len(found) > 10
    assert all(build_parser().parse_args(words).handler for words in found)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_reference_pages_are_current():
    for file, text in runpy.run_path(str(ROOT / "docs" / "references.py"))["pages"]().items():
        assert file.read_text("utf-8") == text, "Run: python docs/references.py"


def test_duckdb_reads_the_tables(demo_night):
    [query] = [block.values[0] for block in blocks("sql") if "read_json" in block.values[0]]
    assert len(duckdb.sql(query.replace("WORKDIR", str(demo_night))).fetchall()) == 10


def test_the_example_table_is_published_and_erased(tmp_path, monkeypatch):
    [block] = blocks("python", [ROOT / "docs" / "architecture.md"])
    (tmp_path / "first_choices.py").write_text(block.values[0])
    table = runpy.run_path(str(tmp_path / "first_choices.py"))["TABLE"]
    monkeypatch.setitem(OUTPUTS, table.name, table)
    work = write_site(tmp_path / "work", publish={"sql": "sqlite:///out.db"})
    command("run", "--workdir", work, "--as-of", AS_OF, "--model", "ease")

    def published():
        rows = pd.read_sql("SELECT * FROM first_choices ORDER BY student_id", f"sqlite:///{work}/out.db")
        assert (
            rows.values.tolist()
            == pd.read_parquet(work / "tables/current/first_choices.parquet").values.tolist()
        )
        return dict(zip(rows.student_id, rows.course_id, strict=True))

    expected = {row[0]: row[1] for row in current_lists(work)["course_recommendations"] if row[2] == 1}
    assert published() == expected
    command("forget", expected.popitem()[0], "--workdir", work)
    assert published() == expected


@pytest.mark.ops
def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = [ROOT / "docs" / "tutorial.md"]
    [script] = blocks("python", page)
    exec(script.values[0], {})
    for block in blocks("console", page):
        text = block.values[0]
        printed = "".join(command(*words)[0] for words in commands(text))
        # Which model wins, and its scores, may differ with the processor.
        shown = [line for line in text.splitlines() if not re.match(r"\$|\d|Course:|course, by|─", line)]
        assert shown
        assert not [line for line in shown if " ".join(line.split()) not in " ".join(printed.split())]
