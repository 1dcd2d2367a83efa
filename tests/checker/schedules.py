"""Sections, their times and their seats."""

from collections import Counter, defaultdict
from itertools import combinations


class Timetable:
    """One term's offerings. A section is a pair of course ID and section ID."""

    def __init__(self, offerings, term):
        self.meetings = defaultdict(list)
        self.components = defaultdict(set)
        for row in offerings:
            if row["term_id"] == term:
                self.meetings[row["course_id"], row.get("section_id")].append(row)
                self.components[row["course_id"]].add(row.get("component"))
        self.meetings = dict(self.meetings)

    def has_room(self, course):
        """Whether every component of the course has a seat in some section."""
        with_room = {
            row.get("component")
            for (offered, _), rows in self.meetings.items()
            for row in rows
            if offered == course and (row.get("seats_left") is None or row["seats_left"] > 0)
        }
        return bool(with_room) and with_room == self.components[course]

    def clashes(self, sections):
        """The pairs of sections that meet at the same time."""
        return [
            (one, other)
            for one, other in combinations(sections, 2)
            if any(overlap(first, second) for first in self.meetings[one] for second in self.meetings[other])
        ]

    def incomplete(self, sections):
        """The courses that do not have exactly one section of each component."""
        chosen = defaultdict(Counter)
        for section in sections:
            chosen[section[0]][self.meetings[section][0].get("component")] += 1
        return [course for course, counts in chosen.items() if counts != Counter(self.components[course])]

    def overfilled(self, sections):
        """Given everyone's sections together, those with more takers than seats."""
        seats = {section: self.meetings[section][0].get("seats_left") for section in sections}
        return [s for s, takers in Counter(sections).items() if seats[s] is not None and takers > seats[s]]


def overlap(one, other):
    if not all(row.get(column) for row in (one, other) for column in ("days", "start_time", "end_time")):
        return False
    same_day = set(one["days"]) & set(other["days"])
    return bool(same_day) and one["start_time"] < other["end_time"] and other["start_time"] < one["end_time"]
