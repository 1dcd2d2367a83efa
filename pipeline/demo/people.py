"""Students: who they are, and the hidden traits behind their choices."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pipeline.demo import names
from pipeline.demo.calendar import COHORTS, STUDY_TERMS, Term
from pipeline.demo.curriculum import INTRO, METHODS, NONE, SPECIAL, Curriculum
from pipeline.demo.degrees import MINORS
from pipeline.demo.dice import Dice

FULL_LOAD = 15
LOAD_FACTORS = np.array([0.6, 0.8, 1.0, 1.2])
LOAD_SHARES = (0.06, 0.12, 0.7, 0.12)
DECLARED_BY = 4  # Every undergraduate has a major after this many terms. Second degrees are declared then.


class People(NamedTuple):
    """One value for each student. NONE stands for no course, degree or score."""

    number: np.ndarray  # The same on any day, unlike the position.
    luck: np.ndarray  # Seeds the student's own choices.
    first_term: np.ndarray  # By number.
    study_terms: np.ndarray
    career: np.ndarray
    campus: np.ndarray
    load: np.ndarray
    program: np.ndarray
    major: np.ndarray  # A graduate student's field, which is never declared.
    second_degree: np.ndarray  # A second major or a minor, as a position in `degree_ids`.
    first_choice: np.ndarray  # Of the majors that they rank.
    second_choice: np.ndarray
    third_choice: np.ndarray
    home: np.ndarray  # The major's subject.
    second_home: np.ndarray  # The second major's subject.
    interest: np.ndarray  # A further subject, which no table names.
    theme: np.ndarray  # An interest that cuts across subjects.
    ability: np.ndarray
    wealth: np.ndarray
    test_score: np.ndarray
    transferred: np.ndarray  # A course passed elsewhere.
    waived: np.ndarray  # A course whose prerequisites and restrictions are waived.
    dismissed: np.ndarray  # A course that they do not want to hear of.


def admit(students: int, seed: int, terms: list[Term], curriculum: Curriculum) -> People:
    """Equal cohorts, one for each main term on record."""
    first_number = -(-terms[0].number * students // COHORTS)
    number = first_number + np.arange(students)
    dice = Dice(seed, number)
    majors = curriculum.majors
    subjects = curriculum.subjects

    is_graduate = dice.chance("graduate", 0.06)
    major = (dice.uniform("major") ** 1.3 * majors).astype(np.int64)
    home = major % subjects
    choices = _rank_majors(major, majors, dice)
    second_degree = np.where(is_graduate, NONE, _second_degree(home, choices[:, 1], curriculum, dice))
    has_second_major = (second_degree != NONE) & (second_degree < majors)
    # Subjects without a major of their own are reached through the majors that students like.
    further = majors * dice.below("track", -(-subjects // majors))
    themes = np.array([course.theme for course in curriculum.courses[: curriculum.standing]])

    ability = ndtri(dice.uniform("ability"))
    score = np.clip(60 + 12 * ability + 10 * ndtri(dice.uniform("test day")), 0, 100).astype(np.int64)
    # A small catalogue would run out under a full load.
    usual_load = FULL_LOAD if len(curriculum.courses) >= 80 else 10
    load = np.round(usual_load * LOAD_FACTORS[dice.weighted("load", LOAD_SHARES)])

    transferred = INTRO * subjects + dice.below("transfer subject", subjects)
    waived = np.where(dice.chance("waived place", 0.5), METHODS, SPECIAL) * subjects + home
    has_waiver = dice.chance("waiver", np.where(is_graduate, 0.5, 0.05)) & (waived < curriculum.standing)
    dismissed = dice.below("dismissed course", curriculum.standing)
    is_core = np.array([course.is_core for course in curriculum.courses])
    has_dismissed = dice.chance("dismissal", 0.08) & ~is_core[dismissed] & (dismissed != waived)
    return People(
        number=number,
        luck=dice.below("luck", 2**32),
        first_term=number * COHORTS // students,
        study_terms=np.where(is_graduate, STUDY_TERMS // 2, STUDY_TERMS),
        career=np.where(is_graduate, names.GRADUATE, names.UNDERGRADUATE),
        campus=dice.weighted("campus", (0.8, 0.2)),
        load=load.astype(np.int64),
        program=major % len(names.PROGRAMS),
        major=major,
        second_degree=second_degree,
        first_choice=choices[:, 0],
        second_choice=choices[:, 1],
        third_choice=choices[:, 2],
        home=home,
        second_home=np.where(has_second_major, second_degree % subjects, NONE),
        interest=(choices[:, 1] + further) % subjects,
        theme=themes[dice.below("interest", curriculum.standing)],
        ability=ability,
        wealth=ndtri(dice.uniform("wealth")),
        test_score=np.where(dice.chance("tested", 0.4), score, NONE),
        transferred=np.where(dice.chance("transfer", 0.08), transferred, NONE),
        waived=np.where(has_waiver, waived, NONE),
        dismissed=np.where(has_dismissed, dismissed, NONE),
    )


def _rank_majors(major: np.ndarray, majors: int, dice: Dice) -> np.ndarray:
    """Three each. Students favour their own major, its programme, and one field that pairs with it."""
    options = np.arange(majors)
    own = major[:, None]
    programs = len(names.PROGRAMS)
    appeal = 5.5 * (options == own)
    appeal += 2.5 * (options % programs == own % programs)
    appeal += 2.5 * (options == (own + 1) % majors)
    for option in options:
        whim = -np.log(-np.log(dice.uniform(f"whim {option}")))
        appeal[:, option] += whim
    return np.argsort(-appeal, axis=1)[:, :3]


def _second_degree(home: np.ndarray, liked: np.ndarray, curriculum: Curriculum, dice: Dice) -> np.ndarray:
    """Some students add a major that they like, or the minor of its programme, in another subject."""
    kind = dice.weighted("second degree", (0.08, 0.14, 0.78))
    minor_subject = liked % MINORS
    adds_major = (kind == 0) & (liked % curriculum.subjects != home)
    adds_minor = (kind == 1) & (minor_subject != home)
    return np.select([adds_major, adds_minor], [liked, curriculum.majors + minor_subject], NONE)
