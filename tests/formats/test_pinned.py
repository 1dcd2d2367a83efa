"""What each release stored must open whole."""

import json
import shutil
from pathlib import Path

import pytest

from pipeline.data.snapshot import Snapshot
from pipeline.publish.tables import checked
from pipeline.settings import load
from pipeline.stages.explain import Student, records
from pipeline.stages.night import Evaluated, Night, Plan, Registered
from pipeline.stages.register import serving_model_of

PINNED = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
MODELS = [model for folder in PINNED for model in sorted((folder / "models").iterdir())]


@pytest.fixture(params=PINNED, ids=lambda folder: folder.name)
def pinned(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy", symlinks=True)


def published(folder):
    return Night(load(workdir=str(folder / "work"))).published


def answers(folder):
    return json.loads((folder / "answers.json").read_text())


def test_the_first_format_is_pinned():
    assert "v1" in [folder.name for folder in PINNED]


def test_a_snapshot_opens_with_the_content_that_named_it(pinned):
    night = published(pinned)
    digest = night.need(Plan).snapshot
    assert Snapshot.of(Snapshot.load(night.store, digest).tables).digest == digest
    asked = answers(pinned)["records"]
    assert len(records(night, [row["student_id"] for row in asked])) == len(asked)


def test_a_published_run_opens_and_meets_the_contract(pinned):
    night = published(pinned)
    manifest = night.publisher.current()
    tables = checked(manifest, {name: night.publisher.read(night.run_id, name) for name in manifest.rows})
    assert {name: len(table) for name, table in tables.items()} == manifest.rows
    for target, champion in night.need(Registered).champions.items():
        assert champion.recipe.renewed().model == manifest.targets[target].model
        assert (
            serving_model_of(
                night.store, champion.fitted_model, champion.term_rules
            ).fitted_model.model.target
            == target
        )
        assert night.need(Evaluated).comparisons[target].verdict.promoted
    first = tables["course_recommendations"].to_pylist()[0]
    assert "rank 1" in Student.find(night, first["student_id"]).why(first["course_id"])[0]
