"""Who holds which seat. No section is ever above its seats, and every schedule is always valid."""

from collections import deque

import numpy as np

from pipeline.kernels.products import owners
from pipeline.kernels.schedules import MOST_SECTIONS, TOLERANCE, Timetable, Wishes, best_schedule

MOST_PASSES = 8


class Seating:
    def __init__(self, timetable: Timetable, wishes: Wishes) -> None:
        self.timetable = timetable
        self.wishes = wishes
        self.held = np.full((len(wishes.courses), MOST_SECTIONS), -1, np.int32)
        self.worth = np.zeros(len(wishes.courses))
        """The value of each student's schedule."""
        self.stakes: list[dict[int, float]] = [{} for _ in timetable.seats]
        """For each section, its students and what each would lose with the seat."""
        self.costs = np.where(timetable.seats > 0, 0.0, np.inf)
        """What the next seat in each section costs others: nothing, or the least stake in a full one."""
        self._course_of = owners(timetable.components)[owners(timetable.sections)].tolist()
        self._seats = timetable.seats.tolist()

    def admit(self, proposed: np.ndarray, prices: np.ndarray) -> None:
        """Give students the proposed schedules while they fit. The others then choose among what is left."""
        turned_away = []
        for student, row in enumerate(proposed):
            sections = _listed(row)
            if any(self._is_full(section) for section in sections):
                turned_away.append(student)
            else:
                self._take(student, sections)
        for student in turned_away:
            self._take(student, self._search(student, np.where(self.costs > 0, np.inf, prices)))

    def improve(self) -> None:
        """Let students take free seats, and the seats of those who would lose less than they gain."""
        for _ in range(MOST_PASSES):
            moved = [student for student in range(len(self.held)) if self._choose_again(student)]
            if not moved:
                return

    def seat_the_empty(self) -> None:
        """Find a course for students who have none, by moving others who have only that one elsewhere."""
        for _ in range(MOST_PASSES):
            empty = np.flatnonzero((self.held[:, 0] < 0) & (self.wishes.floor > 0)).tolist()
            tried: set[int] = set()
            seated = [student for student in empty if self._make_way(student, tried)]
            if not seated:
                return

    def _make_way(self, student: int, tried: set[int]) -> bool:
        """Search breadth first for a chain of students, each of whom can move to the next one's seat.

        `tried` gathers the sections whose students have been asked already.
        """
        if self._choose_again(student):
            return True
        asked_by: dict[int, tuple[int, int]] = {}
        queue = deque([student])
        while queue:
            asker = queue.popleft()
            for section in self._wanted_sections(asker):
                if section in tried or not self._is_full(section):
                    continue
                tried.add(section)
                for holder in list(self.stakes[section]):
                    if holder in asked_by or holder == student:
                        continue
                    asked_by[holder] = (asker, section)
                    queue.append(holder)
                    mover = holder
                    while mover != student and self._vacate(mover, asked_by[mover][1]):
                        mover = asked_by[mover][0]
                    if mover == student and self._choose_again(student):
                        return True
        return False

    def _wanted_sections(self, student: int) -> list[int]:
        timetable = self.timetable
        courses = self.wishes.courses[student]
        courses = courses[courses >= 0]
        starts = timetable.sections[timetable.components[courses]].tolist()
        stops = timetable.sections[timetable.components[courses + 1]].tolist()
        return [section for start, stop in zip(starts, stops, strict=True) for section in range(start, stop)]

    def _choose_again(self, student: int) -> bool:
        """Move the student to a schedule that raises the total value, if there is one."""
        now = self.worth[student] if self.held[student, 0] >= 0 else -self.wishes.floor[student]
        sections = self._search(student, self._costs_for(student), now)
        if sections:
            self._move(student, sections)
        return bool(sections)

    def _vacate(self, student: int, section: int) -> bool:
        """Move the student out of a section, if that loses less than an empty student stands to gain."""
        if not self._is_full(section):
            return True
        costs = self._costs_for(student)
        costs[section] = np.inf
        sections = self._search(student, costs, self.worth[student] - self.wishes.floor.max())
        if sections:
            self._move(student, sections)
        return bool(sections)

    def _costs_for(self, student: int) -> np.ndarray:
        costs = self.costs.copy()
        costs[_listed(self.held[student])] = 0
        return costs

    def _search(self, student: int, prices: np.ndarray, to_beat: float | None = None) -> list[int]:
        found = np.full(MOST_SECTIONS, -1, np.int32)
        least = -self.wishes.floor[student] if to_beat is None else to_beat
        best_schedule(self.timetable, self.wishes, student, prices, least + TOLERANCE, found)
        return _listed(found)

    def _move(self, student: int, sections: list[int]) -> None:
        """Give the student these sections. In a full one, whoever has least at stake loses the course."""
        self._release(student)
        for section in sections:
            if self._is_full(section):
                stakes = self.stakes[section]
                loser = min(stakes, key=lambda holder: (stakes[holder], -holder))
                kept = self._without(loser, section)
                self._release(loser)
                self._take(loser, kept)
        self._take(student, sections)

    def _without(self, student: int, section: int) -> list[int]:
        """The student's sections, less the course of this one and the courses that need it."""
        sections = _listed(self.held[student])
        places = self._places(student, sections)
        lost = self._lost_with(student, places[sections.index(section)], places)
        return [kept for kept, place in zip(sections, places, strict=True) if place not in lost]

    def _places(self, student: int, sections: list[int]) -> list[int]:
        courses = self.wishes.courses[student].tolist()
        return [courses.index(self._course_of[section]) for section in sections]

    def _lost_with(self, student: int, place: int, places: list[int]) -> set[int]:
        needs = self.wishes.needs[student]
        return {place} | {other for other in places if needs[other] >> place & 1}

    def _take(self, student: int, sections: list[int]) -> None:
        places = self._places(student, sections)
        values = self.wishes.values[student].tolist()
        distinct = set(places)
        self.held[student, : len(sections)] = sections
        self.worth[student] = sum(values[place] for place in distinct)
        for section, place in zip(sections, places, strict=True):
            lost = self._lost_with(student, place, places)
            stake = sum(values[each] for each in lost)
            if lost == distinct:
                stake += self.wishes.floor[student]
            self.stakes[section][student] = stake
            if self._is_full(section):
                self.costs[section] = min(self.stakes[section].values())

    def _release(self, student: int) -> None:
        for section in _listed(self.held[student]):
            del self.stakes[section][student]
            self.costs[section] = 0
        self.held[student] = -1
        self.worth[student] = 0

    def _is_full(self, section: int) -> bool:
        return len(self.stakes[section]) >= self._seats[section]


def _listed(row: np.ndarray) -> list[int]:
    return [section for section in row.tolist() if section >= 0]
