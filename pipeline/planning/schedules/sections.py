"""A term's sections with their seats and times, from the rows of `offerings`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded, row_keys
from pipeline.ids import positions
from pipeline.kernels.products import offsets, owners
from pipeline.kernels.schedules import Timetable

DAYS = "MTWRFSU"
UNLIMITED = 2**31
"""The seats of a section for which the source gives no number."""


@dataclass(frozen=True)
class Sections:
    timetable: Timetable
    ids: pa.Array
    """Each section's `section_id`, which may be null."""
    components: pa.Array
    """Each section's `component`, likewise."""

    @property
    def courses(self) -> np.ndarray:
        """Each section's course."""
        return owners(self.timetable.components)[owners(self.timetable.sections)]

    def booked_times(
        self, students: int, student: np.ndarray, course: np.ndarray, ids: pa.Array
    ) -> np.ndarray:
        """Students by words of bits: when they are in class, given each booking's course and `section_id`.

        Where no booking names the section of a component, the student is in class whenever all of its
        sections meet.
        """
        timetable = self.timetable
        component_of = owners(timetable.sections)
        offered = pa.table({"course": self.courses, "id": self.ids, "section": np.arange(len(self.ids))})
        bookings = pa.table({"student": student, "course": course.astype(np.int32), "id": ids})
        named = bookings.join(offered, ["course", "id"], join_type="inner")
        busy = np.zeros((students, timetable.times.shape[1]), np.int64)
        np.bitwise_or.at(busy, named["student"].to_numpy(), timetable.times[named["section"].to_numpy()])

        # What all sections of a component share lies within any one of them, so named bookings lose nothing.
        always = np.full((len(timetable.sections) - 1, timetable.times.shape[1]), -1, np.int64)
        np.bitwise_and.at(always, component_of, timetable.times)
        by_course = np.zeros((len(timetable.credits), timetable.times.shape[1]), np.int64)
        np.bitwise_or.at(by_course, owners(timetable.components), always)
        np.bitwise_or.at(busy, student, by_course[course])
        return busy


def build_sections(offerings: pa.Table, term: str | None, courses: pa.Array, credits: np.ndarray) -> Sections:
    """Rows that share a course, component and `section_id` are the meetings of one section."""
    in_term = pc.equal(offerings["term_id"], pa.scalar(term, pa.string()))
    rows = offerings.filter(pc.and_(in_term, pc.is_in(offerings["course_id"], value_set=courses)))
    course = positions(rows["course_id"], courses)
    component = Coded.of(rows["component"]).codes
    name = Coded.of(rows["section_id"]).codes
    unnamed_row = np.where(name < 0, np.arange(len(rows)), -1)
    keys = row_keys([course, component, name, unnamed_row])
    _, first_row, section = np.unique(keys, return_index=True, return_inverse=True)
    component_keys = row_keys([course[first_row], component[first_row]])
    _, first_section = np.unique(component_keys, return_index=True)

    seats = np.full(len(first_row), UNLIMITED, np.int64)
    np.minimum.at(seats, section, rows["seats_left"].fill_null(UNLIMITED).to_numpy().clip(min=0))
    meetings = _meeting_bits(rows)
    times = np.zeros((len(first_row), meetings.shape[1]), np.int64)
    np.bitwise_or.at(times, section, meetings)
    timetable = Timetable(
        components=offsets(np.bincount(course[first_row[first_section]], minlength=len(courses))),
        sections=np.append(first_section, len(first_row)).astype(np.int32),
        times=times,
        seats=seats,
        credits=credits.astype(np.float64),
    )
    sections = rows.take(first_row)
    return Sections(
        timetable, sections["section_id"].combine_chunks(), sections["component"].combine_chunks()
    )


def _meeting_bits(rows: pa.Table) -> np.ndarray:
    """Rows by words. A bit stands for a moment of the week at which some meeting starts.

    Two meetings overlap exactly when one is under way as the other starts, and then they share that bit.
    """
    starts = _minutes(rows["start_time"])
    ends = _minutes(rows["end_time"])
    under_way = []
    for day in DAYS:
        on_day = np.asarray(pc.match_substring(rows["days"], day).fill_null(False)) & (starts < ends)
        moments = np.unique(starts[on_day])
        under_way.append(on_day[:, None] & (starts[:, None] <= moments) & (moments < ends[:, None]))
    bits = np.hstack(under_way)
    whole_words = np.pad(bits, ((0, 0), (0, 64 - bits.shape[1] % 64)))
    return np.packbits(whole_words, axis=1).view(np.int64)


def _minutes(times: pa.ChunkedArray) -> np.ndarray:
    """From `HH:MM`; NaN where there is no time."""
    hours = pc.utf8_slice_codeunits(times, 0, 2).cast(pa.float64())
    minutes = pc.utf8_slice_codeunits(times, 3, 5).cast(pa.float64())
    return 60 * hours.to_numpy() + minutes.to_numpy()
