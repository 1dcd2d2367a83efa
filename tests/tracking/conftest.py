import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from pipeline.tracking.config import Tracking

PINNED_MODEL = Path(__file__).parents[1] / "formats/v1/models/popular"


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A work folder with a new MLflow store, which takes seconds to make."""
    from pipeline.tracking.runs import Tracker

    workdir = tmp_path_factory.mktemp("empty store")
    assert Tracker(Tracking(), workdir).client
    return workdir


@pytest.fixture
def new_store(empty_store, tmp_path):
    return lambda name: shutil.copytree(empty_store, tmp_path / name)


@pytest.fixture(scope="session")
def register():
    """Registers a small real model as the champion of a night that is named after its content."""
    from pipeline.serving.model import ServingModel
    from pipeline.tracking import registry
    from pipeline.tracking.bundle import Bundle

    pinned = Bundle.read(PINNED_MODEL)
    model = ServingModel(pinned.serving_model.fitted_model, pinned.serving_model.term_rules)
    bundle = replace(pinned, serving_model=model)

    def register(tracker, content):
        night = tracker.open_night(content, date(2026, 3, 1))
        tracker.log(night, params={"workdir": tracker.workdir})
        version = registry.register(tracker, night, "course", content, lambda: bundle)
        registry.point(tracker, "course", registry.CHAMPION, version)
        return version

    return register
