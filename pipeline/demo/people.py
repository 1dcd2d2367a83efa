"""Students: the hidden traits behind their choices, and the majors that they rank."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pipeline.demo.catalogue import Catalogue, count_majors
from pipeline.demo.chance import COHORTS, Dice
from pipeline.demo.names import PROGRAMS


class People(NamedTuple):
    number: np.ndarray  # The same on any day, unlike the position.
    luck: np.ndarray  # Seeds the student's own choices.
    joined: np.ndarray  # Position of the first term.
    major: np.ndarray
    choices: np.ndarray  # By student, then rank.
    home: np.ndarray  # The major's subject.
    minor: np.ndarray  # A second subject, which no table names.
    theme: np.ndarray  # An interest that cuts across subjects.
    ability: np.ndarray
    wealth: np.ndarray


def admit(students: int, seed: int, terms: np.ndarray, catalogue: Catalogue) -> People:
    number = -(-terms[0] * students // COHORTS) + np.arange(students)
    dice, majors, programs = Dice(seed, number), count_majors(catalogue), len(PROGRAMS)
    major = (dice.uniform("major") ** 1.3 * majors).astype(np.int64)

    # Students favour their own major, then its programme, then one field that pairs with it.
    options = np.arange(majors)
    appeal = (
        5.5 * (options == major[:, None])
        + 2.5 * (options % programs == major[:, None] % programs)
        + 2.5 * (options == (major[:, None] + 1) % majors)
    )
    whim = np.stack([-np.log(-np.log(dice.uniform(f"whim {option}"))) for option in options], axis=1)
    choices = np.argsort(-(appeal + whim), axis=1)[:, :3]
    track = majors * dice.below("track", -(-catalogue.subjects // majors))
    return People(
        number=number,
        luck=dice.below("luck", 2**32),
        joined=number * COHORTS // students - terms[0],
        major=major,
        choices=choices,
        home=major % catalogue.subjects,
        minor=(choices[:, 1] + track) % catalogue.subjects,
        theme=catalogue.theme[dice.below("interest", catalogue.core)],
        ability=ndtri(dice.uniform("ability")),
        wealth=ndtri(dice.uniform("wealth")),
    )
