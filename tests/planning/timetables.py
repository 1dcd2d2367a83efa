"""Small random terms, and every schedule that a student could have in one, found by brute force."""

from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.data.schema import conform
from pipeline.kernels.schedules import Wishes
from pipeline.planning.schedules.links import barred_places, needed_places
from pipeline.planning.schedules.sections import build_sections

FLOOR = 20.0


def sections_of(rows, courses, credits=None):
    offerings = conform("offerings", pa.Table.from_pylist([{"term_id": "T"} | row for row in rows]))
    credits = np.full(len(courses), 3) if credits is None else np.array(credits)
    return build_sections(offerings, "T", pa.array(courses), credits)


def wishes_of(timetable, courses, values, room):
    """With no links between courses, and nothing booked."""
    courses = np.array(courses, np.int32)
    none = np.zeros(courses.shape, np.int64)
    busy = np.zeros((len(courses), timetable.times.shape[1]), np.int64)
    room = np.full(len(courses), room, np.float64)
    return Wishes(courses, np.array(values, np.float64), none, none, room, busy, np.full(len(courses), FLOOR))


def random_meeting(random):
    if random.random() < 0.15:
        return {"days": None, "start_time": None, "end_time": None}
    start = 480 + 30 * int(random.integers(6))
    end = start + int(random.choice([30, 50, 60, 110]))
    return {
        "days": str(random.choice(["MWF", "TR", "M", "R", "SU"])),
        "start_time": f"{start // 60:02}:{start % 60:02}",
        "end_time": f"{end // 60:02}:{end % 60:02}",
    }


def overlap(one, other):
    if not one["days"] or not other["days"] or not set(one["days"]) & set(other["days"]):
        return False
    return one["start_time"] < other["end_time"] and other["start_time"] < one["end_time"]


class RandomTerm:
    """Seven courses, some with a lab. 1 and 2 need each other, 3 needs 2, and 4 and 5 exclude each other."""

    NEEDS = {1: 2, 2: 1, 3: 2}  # noqa: RUF012

    def __init__(self, seed, students):
        random = np.random.default_rng(seed)
        self.rows = [
            {
                "course_id": str(course),
                "component": component,
                "section_id": f"{component}{number}",
                "seats_left": int(random.integers(4)),
                **random_meeting(random),
            }
            for course in range(7)
            for component in (["lab", "lecture"] if random.random() < 0.3 else ["lecture"])
            for number in range(random.integers(1, 3))
        ]
        self.credits = random.choice([0, 1.5, 3, 4], 7) * random.choice([1, 15])
        self.timetable = sections_of(self.rows, list("0123456"), self.credits).timetable
        self.courses = np.array([random.permutation(7)[:6] for _ in range(students)], np.int32)
        partners = np.array([self.NEEDS.get(course, -1) for course in range(7)])
        needs, possible = needed_places(self.courses, partners[self.courses][:, :, None])
        exclusive = csr_array(([1, 1], ([4, 5], [5, 4])), shape=(7, 7))
        room = random.uniform(0.3, 0.8, students) * self.credits.sum()
        wishes = wishes_of(self.timetable, self.courses, random.random(self.courses.shape), room)
        self.wishes = wishes._replace(
            courses=np.where(possible, self.courses, -1),
            needs=needs,
            bars=barred_places(self.courses, exclusive),
        )

    def schedules(self, student):
        """Each valid set of sections, the empty one too, with its value."""
        values = dict(zip(self.courses[student].tolist(), self.wishes.values[student], strict=True))
        found = {}
        for size in range(len(values) + 1):
            for courses in combinations(values, size):
                if self._may_take(student, set(courses)):
                    for sections in product(*self._components(courses)):
                        if not any(overlap(self.rows[a], self.rows[b]) for a, b in combinations(sections, 2)):
                            found[frozenset(sections)] = sum(values[course] for course in courses)
        return found

    def _may_take(self, student, courses):
        partnered = all(self.NEEDS.get(course, course) in courses for course in courses)
        within_load = self.credits[list(courses)].sum() <= self.wishes.room[student]
        return partnered and within_load and not {4, 5} <= courses

    def _components(self, courses):
        components = {}
        for section, row in enumerate(self.rows):
            if int(row["course_id"]) in courses:
                components.setdefault((row["course_id"], row["component"]), []).append(section)
        return components.values()
