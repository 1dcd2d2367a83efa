"""Writes small synthetic examples of today's formats: python -m tests.formats.pin NAME

Later releases must keep opening every folder here, so one that has been released is never written again.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

from pipeline.models.registry import MODELS, Recipe
from pipeline.runs.events import Registered
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.serving.model import Stamp
from pipeline.serving.parts import FittedModel
from pipeline.settings import load
from pipeline.tracking.bundle import Bundle
from tests.nights import AS_OF, nextterm
from tests.tiny import change_source, current_lists, write_site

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


def pin_work_folder(folder, scratch):
    work = write_site(scratch / "nextterm", publish={"sql": "sqlite:///out.db"}, top_n=3)
    for day, model in ("01", "ease"), ("02", "ease"), ("03", "popular"):
        nextterm("run", "--workdir", work, "--as-of", f"2026-03-{day}", "--model", model)
        if day == "01":
            change_source(work, "UPDATE enrollments SET grade = 'A' WHERE grade = 'B' AND rowid % 100 = 1")
    nextterm("rollback", "--workdir", work)
    nextterm("forget", current_lists(work)["course_recommendations"][0][0], "--workdir", work)
    shutil.rmtree(work / ".cache", ignore_errors=True)
    with tarfile.open(folder / "work.tar.xz", "w:xz") as archive:
        archive.add(work, "nextterm")


def pin_models(folder, scratch):
    work = scratch / "demo"
    changes = [word for change in SMALL for word in ("--set", change)]
    nextterm("demo", "--students", 400, "--courses", 48, "--as-of", AS_OF, "--workdir", work, *changes)
    run = published_run(Workspace(load(work / "nextterm.yaml")))
    listed = run.workspace.publisher.read(run.run_id, "course_recommendations")["student_id"]
    asked = json.loads(nextterm("records", *listed.unique()[::40].to_pylist(), "--workdir", work).stdout)
    answers = {
        name: _pin_model(run, name, folder / "models" / name, asked) for name in MODELS if name != "userknn"
    }
    (folder / "answers.json").write_text(json.dumps({"records": asked, "answers": answers}, default=str))


def _pin_model(run, name, folder, asked):
    training_set = run.dataset().training_set("course")
    fitted_model = FittedModel.from_fit(
        Recipe.of(name, run.settings.models).fit(training_set), training_set.data
    )
    champion = run.model(run.need(Registered).champions["course"]).load()
    stamp = Stamp("1", run.run_id, date.fromisoformat(AS_OF))
    bundle = Bundle(replace(champion, fitted_model=fitted_model), stamp, live=False)
    bundle.write(folder)
    shutil.rmtree(folder / "code")
    return bundle.answer([row["student_id"] for row in asked], [row["record"] for row in asked]).to_pylist()


if __name__ == "__main__":
    pinned = Path(__file__).parent / sys.argv[1]
    pinned.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        pin_work_folder(pinned, Path(scratch))
        pin_models(pinned, Path(scratch))
