"""Requisites with and, or and brackets, against Python's own reading of the same expression."""

import random
from itertools import product

import pytest

from pipeline.sources.presets.requisites import Condition, Course, Rules, Unreadable, as_groups

NAMES = "ABCD"


def expression(chance, depth):
    if not depth or chance.random() < 0.3:
        return [chance.choice(NAMES)]
    words = [*expression(chance, depth - 1), chance.choice(["and", "or"]), *expression(chance, depth - 1)]
    return ["(", *words, ")"] if chance.random() < 0.5 else words


def tokens(words):
    return [Course(word) if word in NAMES else word for word in words]


def test_groups_are_met_exactly_when_the_expression_holds():
    chance = random.Random(0)
    for _ in range(200):
        words = expression(chance, 3)
        groups = as_groups(tokens(words))
        for flags in product([False, True], repeat=len(NAMES)):
            passed = dict(zip(NAMES, flags, strict=True))
            met = all(any(passed[option.id] for option in group) for group in groups)
            assert met == eval(" ".join(words), {}, passed), words


@pytest.mark.parametrize("text", ["( A or B", "A )", "A B", "A and", "( )"])
def test_a_malformed_rule_is_never_met(text):
    assert as_groups(tokens(text.split())) == [{Unreadable()}]


def test_what_cannot_be_checked_never_opens_a_course():
    rules = Rules()
    rules.add("either", as_groups([Course("A"), "or", Unreadable()]))
    rules.add("both", as_groups([Course("A"), "and", Unreadable()]))
    juniors = Condition("level", frozenset(["JR"]))
    seniors = Condition("level", frozenset(["SR"]))
    rules.add("nobody", as_groups([juniors, "and", seniors]))
    rules.add("upper", as_groups([juniors, "or", seniors]))
    assert [row["course_id"] for row in rules.prerequisites] == ["either", "both"]
    assert [(row["course_id"], row["attribute"], row.get("value")) for row in rules.restrictions] == [
        ("both", "consent", None),
        ("nobody", "consent", None),
        ("upper", "level", "JR"),
        ("upper", "level", "SR"),
    ]
