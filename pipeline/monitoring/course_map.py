"""A sample of the course embeddings, laid out in two dimensions."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pipeline.academics.catalogue import Items, column_for
from pipeline.data.schema import Tables, table_of
from pipeline.monitoring.lists import label
from pipeline.store import Store, step_name

MOST_COURSES, FEWEST_COURSES, NEIGHBOURS, STEPS, COLOURS = 400, 10, 8, 200, 8
LOOSE = 0.6


@dataclass(frozen=True)
class CourseMap:
    dots: list[tuple[float, float, str, int]]
    """Across and down from 0 to 1, the course, and a place in the legend or -1."""
    legend: list[str]
    courses: int


def course_map(store: Store, vectors: np.ndarray, items: Items, tables: Tables) -> CourseMap | None:
    known = np.flatnonzero(vectors.any(axis=1))
    if len(known) < FEWEST_COURSES:
        return None
    shown = np.sort(np.random.default_rng(0).permutation(known)[:MOST_COURSES])
    name = step_name("map", vectors[shown], NEIGHBOURS, STEPS, LOOSE)
    places = store.keep(name, np.ndarray, lambda: lay_out(vectors[shown]))
    courses = table_of(tables, "courses")
    column = min(("subject", "department"), key=lambda name: courses[name].null_count)
    subjects = column_for(courses, "course_id", items.ids.take(shown), column).to_pylist()
    legend = [subject for subject, _ in Counter(filter(None, subjects)).most_common(COLOURS)]
    dots = [
        (x, y, label(items, course), legend.index(subject) if subject in legend else -1)
        for (x, y), course, subject in zip(places.tolist(), shown, subjects, strict=True)
    ]
    return CourseMap(dots, legend, len(known))


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """t-SNE (van der Maaten and Hinton, 2008) with equal affinities to each unit vector's nearest. Importing
    scikit-learn's would take longer than the whole review may."""
    size, alike = len(vectors), vectors @ vectors.T
    np.fill_diagonal(alike, -np.inf)
    affinity = np.zeros((size, size), np.float32)
    np.put_along_axis(affinity, np.argsort(-alike, axis=1)[:, :NEIGHBOURS], 1, axis=1)
    affinity = (affinity + affinity.T) / (2 * affinity.sum())
    places = np.random.default_rng(0).normal(0, 0.01, (size, 2)).astype(np.float32)
    speed = np.zeros_like(places)
    for step in range(STEPS):
        lengths = (places**2).sum(axis=1)
        near = 1 / (1 + lengths[:, None] + lengths - 2 * places @ places.T)
        np.fill_diagonal(near, 0)
        # Strong attraction first gathers the clusters, and weak attraction then opens them for the eye.
        pull = ((4 if step < STEPS // 3 else LOOSE) * affinity - near / near.sum()) * near
        speed = 0.8 * speed + size / 4 * (pull @ places - pull.sum(axis=1)[:, None] * places)
        places += speed
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
