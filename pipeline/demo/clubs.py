"""Activities, with a motive of its own planted for each of the default metapaths."""

import numpy as np
import pyarrow as pa

from pipeline.demo.chance import STUDY_TERMS, Dice, term_ids
from pipeline.demo.names import CATEGORIES, numbered
from pipeline.demo.people import People
from pipeline.demo.transcripts import pools

QUARTILES = (-0.6745, 0, 0.6745)
ATTEMPTS = 7


def club_tables(people: People, student_ids: pa.Array, seed: int, terms: np.ndarray) -> dict[str, pa.Table]:
    count = int(np.clip(len(student_ids) // 30, 30, 500))
    club, dice = np.arange(count), Dice(seed, people.number)

    def shuffled(what: str) -> np.ndarray:
        return np.argsort(Dice(seed, club).uniform(what))

    # Each motive gives a value to every club and to every student, who joins clubs with the same value.
    # Bands match only the first few values, so that each band has a small set of clubs to itself.
    majors, circles, bands = people.choices.max() + 1, count // 4, count // 3
    motives = [
        (0.22, shuffled("circle") % circles, dice.below("circle", circles)),
        (0.18, club % len(CATEGORIES), dice.below("category", len(CATEGORIES))),
        (0.14, shuffled("first choice") % majors, people.choices[:, 0]),
        (0.12, shuffled("second choice") % majors, people.choices[:, 1]),
        (0.12, shuffled("spending") % bands, np.digitize(people.wealth, QUARTILES)),
        (0.12, shuffled("grades") % bands, np.digitize(people.ability, QUARTILES)),
        (0.10, np.zeros_like(club), np.zeros_like(people.number)),  # Noise.
    ]
    shares = np.cumsum([share for share, _, _ in motives])[:-1]
    never = len(terms)
    joined, when = np.empty((2, len(student_ids), ATTEMPTS), np.int64)
    for attempt in range(ATTEMPTS):
        motive = np.digitize(dice.uniform(f"motive {attempt}"), shares)
        for index, (_, of_club, of_student) in enumerate(motives):
            (starts, items), moved = pools(of_club), motive == index
            value = of_student[moved]
            offset = Dice(seed, people.number[moved]).below(f"club {attempt}", np.diff(starts)[value])
            joined[moved, attempt] = items[starts[value] + offset]
        # Later attempts come later, so that dropping a repeat keeps the first time.
        term = people.joined + (attempt + dice.uniform(f"when {attempt}")) ** 2 * STUDY_TERMS // ATTEMPTS**2
        repeat = (joined[:, :attempt] == joined[:, [attempt]]).any(axis=1)
        when[:, attempt] = np.where(repeat | dice.chance(f"busy {attempt}", 0.15), never, term)

    student, slot = np.nonzero(when < len(terms) - 1)
    ids = pa.array([f"A{number + 1:03}" for number in club])
    kinds = [(category, titles[turn]) for turn in range(5) for category, titles in CATEGORIES.items()]
    return {
        "activities": pa.table(
            {
                "activity_id": ids,
                "title": [
                    numbered(kinds[number % len(kinds)][1], number // len(kinds)) for number in range(count)
                ],
                "category": [kinds[number % len(kinds)][0] for number in club],
                "active": club % 29 != 28,
            }
        ),
        "participations": pa.table(
            {
                "student_id": student_ids.take(student),
                "activity_id": ids.take(joined[student, slot]),
                "term_id": term_ids(terms).take(when[student, slot]),
            }
        ),
    }
