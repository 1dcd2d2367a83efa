"""Activities, with a motive of its own planted for each of the default metapaths."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.demo.calendar import STUDY_TERMS, Term, term_ids
from pipeline.demo.dice import Dice
from pipeline.demo.names import CATEGORIES, numbered
from pipeline.demo.people import People
from pipeline.demo.wishes import group_by

QUARTILES = (-0.6745, 0, 0.6745)  # Of a standard normal trait.
TRIES = 7  # How often a student thinks of joining a club.


class Motive(NamedTuple):
    """A student who acts on a motive joins a club that has the same value as they have."""

    share: float
    of_club: np.ndarray
    of_student: np.ndarray


def activities_table(students: int) -> pa.Table:
    """A club for every 30 students, within limits. A few have closed."""
    kinds = [(category, titles[turn]) for turn in range(5) for category, titles in CATEGORIES.items()]
    rows = []
    for club in range(min(max(students // 30, 30), 500)):
        repeat, kind = divmod(club, len(kinds))
        category, title = kinds[kind]
        rows.append(
            {
                "activity_id": f"A{club + 1:03}",
                "title": numbered(title, repeat),
                "category": category,
                "active": club % 29 != 28,
            }
        )
    return pa.Table.from_pylist(rows)


def participations_table(
    people: People, student_ids: pa.Array, dice: Dice, activities: pa.Table, majors: int, terms: list[Term]
) -> pa.Table:
    """Who joined which club, in the main terms before the coming one."""
    motives = _motives(people, dice, len(activities), majors)
    clubs = np.stack([_choose_clubs(motives, dice, turn) for turn in range(TRIES)], axis=1)
    steps = np.empty_like(clubs)
    joins = np.empty(clubs.shape, bool)
    for turn in range(TRIES):
        # Later tries come later, so that dropping a repeat keeps the first time.
        progress = (turn + dice.uniform(f"when {turn}")) / TRIES
        steps[:, turn] = progress**2 * STUDY_TERMS
        is_repeat = (clubs[:, :turn] == clubs[:, [turn]]).any(axis=1)
        joins[:, turn] = ~is_repeat & ~dice.chance(f"busy {turn}", 0.15)

    term_number = people.first_term[:, None] + steps
    joins &= (steps < people.study_terms[:, None]) & (term_number < terms[-1].number)
    student, turn_taken = np.nonzero(joins)
    main_terms = term_ids([term for term in terms if not term.minor])
    return pa.table(
        {
            "student_id": student_ids.take(student),
            "activity_id": activities["activity_id"].take(clubs[student, turn_taken]),
            "term_id": main_terms.take(term_number[student, turn_taken] - terms[0].number),
        }
    )


def _motives(people: People, dice: Dice, clubs: int, majors: int) -> list[Motive]:
    club = np.arange(clubs)

    def shuffled(what: str) -> np.ndarray:
        return np.argsort(Dice(dice.seed, club).uniform(what))

    circles = clubs // 4
    # Quartiles match only the first four bands, so that each has a small set of clubs to itself.
    bands = clubs // 3
    noise = Motive(0.10, np.zeros_like(club), np.zeros_like(people.number))
    return [
        Motive(0.22, shuffled("circle") % circles, dice.below("circle", circles)),
        Motive(0.18, club % len(CATEGORIES), dice.below("category", len(CATEGORIES))),
        Motive(0.14, shuffled("first choice") % majors, people.first_choice),
        Motive(0.12, shuffled("second choice") % majors, people.second_choice),
        Motive(0.12, shuffled("spending") % bands, np.digitize(people.wealth, QUARTILES)),
        Motive(0.12, shuffled("grades") % bands, np.digitize(people.ability, QUARTILES)),
        noise,
    ]


def _choose_clubs(motives: list[Motive], dice: Dice, turn: int) -> np.ndarray:
    """The club that each student thinks of on this try."""
    acted_on = dice.weighted(f"motive {turn}", [motive.share for motive in motives])
    clubs = np.empty(len(acted_on), np.int64)
    for position, motive in enumerate(motives):
        groups = group_by(motive.of_club)
        sizes = np.diff(groups.starts)[motive.of_student]
        picked = groups.items[groups.starts[motive.of_student] + dice.below(f"club {turn}", sizes)]
        clubs[acted_on == position] = picked[acted_on == position]
    return clubs
