"""The models that each release stored must give the lists that they gave."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pipeline.errors import BadInput
from pipeline.tracking.bundle import Bundle

PINNED = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
MODELS = [model for folder in PINNED for model in sorted((folder / "models").iterdir())]


@pytest.fixture(params=PINNED, ids=lambda folder: folder.name)
def pinned(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy", symlinks=True)


def answers(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.parent.name}-{path.name}")
def test_a_model_gives_the_answers_it_gave(model):
    stored = answers(model.parent.parent)
    asked = pd.DataFrame(stored["records"])
    given = Bundle.read(model).answer(asked.student_id.tolist(), asked.record.tolist()).to_pylist()
    expected = [
        {
            name: pytest.approx(value, rel=1e-3) if isinstance(value, float) else value
            for name, value in row.items()
        }
        for row in stored["answers"][model.name]
    ]
    assert json.loads(json.dumps(given, default=str)) == expected


def test_a_model_from_a_later_release_is_refused(pinned):
    about = pinned / "models" / "ease" / "about.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format": 999}))
    with pytest.raises(BadInput, match="Upgrade nextterm"):
        Bundle.read(about.parent)
