"""The courses of the largest subjects, laid out in two dimensions so that similar ones lie together."""

from collections import Counter

import numpy as np

from pipeline.academics.catalogue import Items, column_for
from pipeline.data.schema import Tables, table_of
from pipeline.monitoring.lists import label
from pipeline.monitoring.summary import CourseMap
from pipeline.store import Store, step_name

MOST_COURSES = 400
FEWEST_COURSES = 10
MOST_SUBJECTS = 12
"""As many as there are colours that can be told apart."""
NO_SUBJECT = "No subject given"


def course_map(store: Store, vectors: np.ndarray, items: Items, tables: Tables) -> CourseMap | None:
    """`vectors` has a row for each course, of zeros where nothing is known of it."""
    courses = table_of(tables, "courses")
    column = min(("subject", "department"), key=lambda name: courses[name].null_count)
    subjects = column_for(courses, "course_id", items.ids, column).fill_null(NO_SUBJECT).to_pylist()
    known = np.flatnonzero(vectors.any(axis=1))
    legend = [subject for subject, _ in Counter(subjects[each] for each in known).most_common(MOST_SUBJECTS)]
    in_legend = [course for course in known if subjects[course] in legend]
    if len(in_legend) < FEWEST_COURSES:
        return None
    shown = np.sort(np.random.default_rng(0).permutation(in_legend)[:MOST_COURSES])
    places = store.keep(step_name("map", vectors[shown]), np.ndarray, lambda: lay_out(vectors[shown]))
    dots = [
        (round(x, 3), round(y, 3), label(items, course), legend.index(subjects[course]))
        for (x, y), course in zip(places.tolist(), shown, strict=True)
    ]
    return CourseMap(dots=dots, legend=legend, courses=len(items))


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """Two coordinates from 0 to 1 for each vector, by t-SNE."""
    from sklearn.manifold import TSNE

    perplexity = min(30, len(vectors) // 3)
    places = TSNE(perplexity=perplexity, max_iter=300, init="random", random_state=0).fit_transform(vectors)
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
