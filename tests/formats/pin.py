"""Writes a small synthetic work folder in today's formats: python -m tests.formats.pin NAME

Later releases must keep opening every folder here, so one that has been released is never written again.
"""

import json
import shutil
import sys
import tempfile
from datetime import date
from pathlib import Path

from pipeline.models.registry import MODELS, Recipe
from pipeline.serving.model import FittedModel, ServingModel, Stamp, TermRules
from pipeline.settings import load
from pipeline.stages.explain import records
from pipeline.stages.night import Night, Plan
from pipeline.tracking.bundle import Bundle
from tests.nights import AS_OF, nextterm

SMALL = [
    "top_n=3",
    "models.when.skipgram.dimension=4",
    "models.when.factors=4",
    "models.fkgcf.transe.dimension=4",
    "models.fkgcf.neighbours=5",
    "models.itemknn.neighbours=5",
    "models.ease.keep=5",
    "models.blend.reranking.new_candidates=5",
    "models.blend.reranking.trees=4",
    "models.blend.reranking.leaves=4",
]


def pin(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        changes = [word for change in SMALL for word in ("--set", change)]
        nextterm("demo", "--students", 400, "--courses", 48, "--as-of", AS_OF, "--workdir", work, *changes)
        night = Night(load(work / "nextterm.yaml", SMALL)).published
        students = night.publisher.read(night.run_id, "course_recommendations")["student_id"].unique()[::40]
        asked = records(night, students.to_pylist())
        answers = {
            name: _pin_model(night, name, folder / "models" / name, asked)
            for name in MODELS
            if name != "userknn"
        }
        (folder / "answers.json").write_text(json.dumps({"records": asked, "answers": answers}, default=str))
        for part in ("tables", "store/snapshots", "store/runs", "store/models", "store/editions"):
            shutil.copytree(
                work / part,
                folder / "work" / part,
                symlinks=True,
                ignore=shutil.ignore_patterns(".*", "*.html"),
            )
        for manifest in (folder / "work" / "tables").rglob("manifest.json"):
            manifest.write_text(manifest.read_text().replace(scratch, "/srv/nextterm"))


def _pin_model(night, name, folder, asked):
    plan = night.need(Plan)
    training_set = night.source(plan).training_set("course")
    model = Recipe.of(name, night.settings.models).fit(training_set)
    fitted_model = FittedModel.of(model, model.reason_links(training_set.data), training_set.data.catalogue)
    serving_model = ServingModel(fitted_model, night.store.shared(plan.editions["course"], TermRules))
    bundle = Bundle(serving_model, Stamp("1", night.run_id, date.fromisoformat(AS_OF)), live=False)
    bundle.write(folder)
    shutil.rmtree(folder / "code")
    return bundle.answer([row["student_id"] for row in asked], [row["record"] for row in asked]).to_pylist()


if __name__ == "__main__":
    pin(Path(__file__).parent / sys.argv[1])
