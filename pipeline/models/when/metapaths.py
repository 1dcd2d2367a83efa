"""The network's schema, and the metapaths that it allows."""

import re
from dataclasses import dataclass
from itertools import pairwise

NODES = {
    "S": "student",
    "P": "performance, a course with a grade band",
    "E": "economic band",
    "M": "major",
    "A": "activity",
    "C": "activity category",
    "K": "course",
    "U": "subject",
    "I": "instructor",
    "D": "department",
    "T": "course tag",
}
RELATIONS = {
    "SK": "enrollments",
    "SP": "enrollments.grade",
    "SE": "students.monthly_spend, with the setting economic_bands",
    "SM": "major_preferences",
    "SA": "participations",
    "AC": "activities.category",
    "KU": "courses.subject",
    "KI": "course_instructors",
    "KD": "courses.department",
    "KT": "course_tags",
}
"""Each pair of types that has edges, and where the edges come from."""
ITEM_NODE = {"course": "K", "activity": "A", "major": "M"}
ALL_WEIGHTS = (1, 2, 3)


@dataclass(frozen=True)
class Metapath:
    name: str
    nodes: str
    weights: tuple[int, ...]
    """The weights that a student-major step may take: 3 is a first choice."""

    @property
    def relations(self) -> list[str]:
        return sorted({relation(a, b) for a, b in pairwise(self.nodes)})

    @property
    def anchor(self) -> str:
        """The type whose vectors, averaged over a student's edges, stand for the student."""
        return next(node for node in self.nodes if f"S{node}" in RELATIONS)


def relation(a: str, b: str) -> str:
    return a + b if a + b in RELATIONS else b + a


def parse(name: str) -> Metapath:
    """Read a name such as SACAS, or SMS_3 with the allowed weights after the underscore."""
    match = re.fullmatch(r"([A-Z]{3,15})(?:_([1-3]{1,3}))?", name)
    if not match:
        raise ValueError(f'"{name}" is not a metapath. Write 3 to 15 node letters, as in SACAS or SMS_3.')
    nodes, weights = match.groups()
    for node in nodes:
        if node not in NODES:
            known = ", ".join(f"{letter} ({meaning})" for letter, meaning in NODES.items())
            raise ValueError(f'Metapath "{name}" has no node type {node}. The types are {known}.')
    for a, b in pairwise(nodes):
        if relation(a, b) not in RELATIONS:
            beside = ", ".join(node for node in NODES if relation(a, node) in RELATIONS)
            raise ValueError(
                f'Metapath "{name}" steps from {a} to {b}, which have no edges. {a} leads to {beside}.'
            )
    if nodes != nodes[::-1]:
        raise ValueError(f'Metapath "{name}" must read the same backwards, as {nodes + nodes[-2::-1]} does.')
    if weights and "M" not in nodes:
        raise ValueError(
            f'Metapath "{name}" has weights, which only steps to a major (M) carry. Write {nodes}.'
        )
    return Metapath(name, nodes, tuple(sorted(map(int, set(weights)))) if weights else ALL_WEIGHTS)
