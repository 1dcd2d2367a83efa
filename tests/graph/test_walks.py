import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from pipeline.kernels.walks import walk
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.metapaths import parse
from pipeline.models.when.network import Network
from tests.worlds import World, table_rows, took

dice = random.Random(0)
STUDENTS = range(8)
RANKED = [
    (s, m, rank) for s in STUDENTS[:7] for rank, m in enumerate(dice.sample(range(4), 3 - s % 3 // 2), 1)
]
JOINED = [(s, a) for s in STUDENTS[:7] for a in dice.sample(range(5), 1 + s % 3)]
CATEGORY = {0: 0, 1: 0, 2: 1, 3: 1}
MARKS = [(s, k, dice.choice([55, 69, 70, 85, 90, 100])) for s in STUDENTS for k in range(2)]
EDGES = {
    "SM": [(s, m, 4 - rank) for s, m, rank in RANKED],
    "SA": [(s, a, 1) for s, a in JOINED],
    "AC": [(a, c, 1) for a, c in CATEGORY.items()],
    "SP": [(s, 4 * k + sum(mark >= bound for bound in (70, 80, 90)), 1) for s, k, mark in MARKS],
}
EDGES |= {name[::-1]: [(b, a, weight) for a, b, weight in edges] for name, edges in EDGES.items()}


@pytest.fixture(scope="module")
def data():
    rows = {
        "major_preferences": table_rows(
            "student_id major_id rank", *((f"s{s}", f"m{m}", r) for s, m, r in RANKED)
        ),
        "participations": table_rows("student_id activity_id", *((f"s{s}", f"a{a}") for s, a in JOINED)),
        "activities": [
            {"activity_id": f"a{a}", "category": f"c{CATEGORY[a]}" if a < 4 else None} for a in range(5)
        ],
        "enrollments": [took(f"s{s}", f"k{k}", grade=str(mark)) for s, k, mark in MARKS],
    }
    return World(rows).data


def chances(nodes, allowed, start):
    """Each way through the metapath once, with its probability; -1 after a dead end."""
    paths = [((start,), (), 1.0)]
    for step, (a, b) in enumerate(pairwise(nodes)):
        longer, mirror = [], len(nodes) - 2 - step
        for path, weights, chance in paths:
            options = [(to, weight) for origin, to, weight in EDGES[a + b] if origin == path[-1]]
            if "M" in a + b:
                options = [
                    (to, w) for to, w in options if w in allowed and (mirror > step or w == weights[mirror])
                ]
            options = options or [(-1, 0)]
            longer += [((*path, to), (*weights, weight), chance / len(options)) for to, weight in options]
        paths = longer
    return {path: chance for path, _, chance in paths}


PATHS = {"SAS": "123", "SACAS": "123", "ACA": "123", "SPS": "123", "SMS": "123", "SMS_3": "3", "SMS_12": "12"}


@pytest.mark.parametrize(("name", "allowed"), [*PATHS.items(), ("SMSASMS", "123"), ("MSASM_23", "23")])
def test_walks_follow_the_formula_in_every_round(data, name, allowed):
    network, nodes = Network.of(data, parse(name)), name.partition("_")[0]
    starts, period = np.arange(network.size(nodes[0]), dtype=np.int32), len(nodes) - 1
    walks = walk(network.steps(nodes), starts.repeat(3000), np.zeros(2 * period + 1, np.int32), 5, 0)
    rounds = np.vstack([walks[:, : period + 1], walks[:, period:]])
    assert (rounds[rounds[:, 0] < 0] == -1).all()
    for start in starts.tolist():
        seen = Counter(map(tuple, rounds[rounds[:, 0] == start].tolist()))
        expected, total = chances(nodes, set(map(int, allowed)), start), seen.total()
        assert seen.keys() <= expected.keys()
        for path, chance in expected.items():
            assert abs(seen[path] - total * chance) <= 5 * (total * chance * (1 - chance)) ** 0.5 + 2


def test_blocks_equal_the_whole_and_seeds_differ(data):
    steps, starts = Network.of(data, parse("SMS")).steps("SMS"), np.arange(700, dtype=np.int32) % 8
    nine = np.zeros(9, np.int32)
    whole = walk(steps, starts, nine, 1, 0)
    blocks = [walk(steps, starts[low:high], nine, 1, low) for low, high in pairwise([0, 1, 300, 300, 700])]
    assert np.array_equal(np.vstack(blocks), whole)
    assert not np.array_equal(walk(steps, starts, nine, 2, 0), whole)


def test_padding_never_becomes_a_token(data):
    corpus = Corpus(Network.of(data, parse("SACAS")), Walks(), seed=0)
    sentences = corpus.sentences(0)
    ended = np.maximum.accumulate(sentences == -1, axis=1)
    assert ended.any()
    assert (sentences[ended] == -1).all()
    assert set(sentences[~ended].tolist()) == set(range(5 + 2))
