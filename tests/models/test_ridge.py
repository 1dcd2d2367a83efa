"""The ridge from content against scikit-learn's kernel ridge, and the text model that can join it."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from pipeline.errors import BadInput
from pipeline.models.blend import text
from pipeline.models.blend.config import BlendConfig
from pipeline.models.blend.content import Content
from pipeline.models.blend.members import ridge
from pipeline.packing import pack, unpack
from tests.worlds import GROUPS, World, own_share, planted


def with_new_courses(**about):
    rows = planted(300)
    ids = [row["course_id"] for row in rows["courses"]] + [f"{group}-new" for group in GROUPS]
    rows["courses"] = [
        {"course_id": course} | {column: value(course) for column, value in about.items()} for course in ids
    ]
    return World(rows)


@pytest.fixture(scope="module")
def described():
    return with_new_courses(subject=lambda course: course[0], department=lambda course: course[-1])


def test_each_item_gets_what_a_kernel_ridge_without_it_predicts(described):
    training_set = described.training_set()
    member = ridge.RidgeMember.fit(training_set, BlendConfig())
    features = Content.of_target(training_set).features.toarray()
    kernel = features @ features.T + 2
    takers = training_set.matrix.sum(axis=0)
    for item in (0, 7, described.items().index("b-new")):
        others = np.setdiff1d(np.flatnonzero(takers), item)
        regression = KernelRidge(alpha=3, kernel="precomputed")
        regression.fit(kernel[np.ix_(others, others)], np.eye(len(takers))[others])
        [mix] = regression.predict(kernel[np.ix_([item], others)])
        assert np.allclose(member.in_mix.toarray()[:, item], mix, atol=1e-4)
        assert member.log_takers[item] == pytest.approx(mix @ np.log1p(takers), abs=1e-3)


def test_in_blocks_it_is_near_the_exact_ridge(described, monkeypatch):
    def guesses():
        member = ridge.RidgeMember.fit(described.training_set(), BlendConfig())
        return member.guess(np.arange(len(member.log_takers))).scores(described.data.students).ravel()

    exact = guesses()
    monkeypatch.setattr(ridge, "EXACT_UP_TO", 50)
    monkeypatch.setattr(ridge, "BLOCK_ITEMS", 21)
    assert 0.9 < np.corrcoef(exact, guesses())[0, 1] < 0.99999


@pytest.fixture
def encoded(monkeypatch):
    """Stands in for a model that knows each title's meaning, though no two titles share a character."""
    texts = []

    def encode(group, **options):
        texts.extend(group)
        return np.eye(4)[[ord(title[0]) % 4 for title in group]]

    monkeypatch.setattr(text, "_load", lambda name: SimpleNamespace(encode=encode))
    return texts


def title(course):
    number = 20 if course.endswith("new") else int(course[-2:])
    return chr(0x4E00 + 4 * number + GROUPS.index(course[0]))


def test_a_new_course_is_found_by_meaning_and_the_stored_model_needs_no_encoder(encoded, monkeypatch):
    world = with_new_courses(title=title)
    serving_model = world.serving_model("blend", top_n=84, without=["when", "fkgcf"], text_model="any")
    assert len(encoded) == 84
    monkeypatch.delattr(text, "_load")
    items = unpack(type(serving_model), pack(serving_model)).candidates(world.data.students).items
    names = world.items()
    new = {
        student: [names[item] for item in row if item >= 0 and names[item].endswith("new")]
        for student, row in zip(world.students, items, strict=True)
    }
    assert own_share(new, places=1) > 0.9


def test_a_changed_title_is_embedded_again_and_hardly_any_other(encoded):
    before = with_new_courses(title=title)
    after = with_new_courses(title=lambda course: "Z" if course == "a-new" else title(course))
    text.text_vectors(before.context.store, before.training_set().catalogue_items, "any")
    encoded.clear()
    text.text_vectors(before.context.store, after.training_set().catalogue_items, "any")
    assert "Z" in encoded
    assert len(encoded) < 6


def test_unset_it_loads_nothing_and_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    training_set = with_new_courses(title=title).training_set()
    assert ridge.RidgeMember.fit(training_set, BlendConfig()) is None
    with pytest.raises(BadInput, match=r"pip install '\.\[text\]'"):
        ridge.RidgeMember.fit(training_set, BlendConfig(text_model="any"))
