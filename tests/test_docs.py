"""The docs' examples work as written."""

import re
import runpy
import shlex
from pathlib import Path

import duckdb
import pytest

from pipeline.cli.parser import build_parser
from pipeline.settings import load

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


def test_the_settings_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs" / "settings_reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), (
        "Run: python docs/settings_reference.py"
    )


def test_duckdb_reads_the_tables(demo_night):
    [query] = [block.values[0] for block in blocks("sql") if "read_json" in block.values[0]]
    assert len(duckdb.sql(query.replace("WORKDIR", str(demo_night))).fetchall()) == 10
