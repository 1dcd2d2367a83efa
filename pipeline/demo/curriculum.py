"""The courses and their rules: standing courses in subjects, and special topics that come and go.

Every subject fills the same places in order, as far as the size of the university allows. So even a
small university has a rule of every kind, and the degrees can name their courses by place.
"""

from dataclasses import dataclass
from random import Random

from pipeline.demo import names
from pipeline.demo.calendar import COHORTS

NONE = -1
TOPIC_TERMS = 8  # How many main terms a special topic runs for.
TOPIC_YEARS = (COHORTS + TOPIC_TERMS) // 2  # A topic stays in the catalogue while any transcript shows it.
MIN_GRADE = "C"
MIN_SCORE = 70

# The places. COMPANION and SPECIAL hold a different kind of course in each programme.
INTRO, METHODS, ADVANCED, COMPANION, SPECIAL, CAPSTONE = range(6)
SECOND_INTRO, SECOND_METHODS, WORKSHOP, ELECTIVE, SEMINAR, RESEARCH = range(6, 12)
LEVEL_OF_PLACE = (0, 1, 2, 0, 2, 3, 0, 1, 1, 2, 3, 3)
CORE = (INTRO, METHODS, ADVANCED, CAPSTONE)
GRADUATE_LEVEL = 4
REQUIRED_PLACE = {
    METHODS: INTRO,
    ADVANCED: METHODS,
    SPECIAL: INTRO,
    CAPSTONE: ADVANCED,
    SECOND_METHODS: SECOND_INTRO,
    ELECTIVE: SECOND_METHODS,
    SEMINAR: ELECTIVE,
}


@dataclass
class Course:
    """Numbers only, so that the compiled simulation can read it. Other courses are given by position."""

    serial: int  # The same on any day, unlike a topic's position.
    subject: int
    place: int  # NONE for a special topic.
    level: int
    theme: int
    instructor: int
    credits: int = 3
    season: int = NONE  # 0 if it runs only in spring, 1 if only in fall.
    debut: int = NONE  # The number of a topic's first term.
    repeatable: bool = False
    is_core: bool = False  # The major wants MIN_GRADE in it, so a lower pass may be retaken.
    is_lab: bool = False
    has_lab_sections: bool = False
    sequel: int = NONE

    required: int = NONE
    alternative: int = NONE
    needs_grade: bool = False
    by_placement: bool = False  # MIN_SCORE in the placement test stands in for the required course.
    corequisite: int = NONE
    barred_by: int = NONE
    counts_as: int = NONE  # Cross-listed twins count as each other.

    majors_only: bool = False
    not_for_majors: bool = False
    program: int = NONE
    career: int = NONE
    campus: int = NONE
    min_year: int = 0
    min_credits: int = 0
    needs_consent: bool = False


@dataclass(frozen=True)
class Curriculum:
    """The standing courses come first, place by place, and then the topics from the oldest."""

    courses: list[Course]
    standing: int
    subjects: int

    @property
    def majors(self) -> int:
        """How many majors there are. Where subjects are few, two majors share one."""
        return min(max(self.subjects, 2 * len(names.PROGRAMS)), len(names.FIELDS))

    def majors_in(self, subject: int) -> range:
        """The majors whose home is this subject."""
        return range(subject, self.majors, self.subjects)

    def find(self, subject: int, place: int) -> int:
        """The position of a standing course, or NONE if the subject is too small to have it."""
        position = place * self.subjects + subject % self.subjects
        return position if position < self.standing else NONE

    def is_twin(self, position: int) -> bool:
        """Whether the course is cross-listed."""
        other = self.courses[position].counts_as
        return other != NONE and self.courses[other].counts_as == position


def plan_curriculum(size: int, seed: int, coming_term: int) -> Curriculum:
    """The `size` courses that are in the catalogue while students register for the coming term."""
    topics_a_year = (size + 40) // 60
    topics = TOPIC_YEARS * topics_a_year
    standing = size - topics
    subjects_a_program = max(1, standing // len(LEVEL_OF_PLACE) // len(names.PROGRAMS))
    subjects = subjects_a_program * len(names.PROGRAMS)
    themes = max(len(names.THEMES) // 2, standing // 20)

    curriculum = Curriculum([], standing, subjects)
    for serial in range(standing):
        curriculum.courses.append(_standing_course(serial, curriculum, themes, seed))
    for course in curriculum.courses:
        _add_rules(course, curriculum)

    topics_so_far = ((coming_term + 2) * topics_a_year - 1) // 2
    for topic in range(topics_so_far - topics, topics_so_far):
        course = _special_topic(standing + topic, subjects, themes, seed)
        course.debut = (2 * topic + 2) // topics_a_year - 1
        curriculum.courses.append(course)
    return curriculum


def _standing_course(serial: int, curriculum: Curriculum, themes: int, seed: int) -> Course:
    luck = Random(f"{seed} course {serial}")
    place, subject = divmod(serial, curriculum.subjects)
    is_extra = place >= len(LEVEL_OF_PLACE)
    level = place % GRADUATE_LEVEL if is_extra else LEVEL_OF_PLACE[place]
    course = Course(serial, subject, place, level, luck.randrange(themes), _instructor(subject, luck))
    course.is_core = place in CORE
    if level > 0 and luck.random() < 0.35:
        course.season = luck.randrange(2)
    if place in REQUIRED_PLACE:
        course.required = curriculum.find(subject, REQUIRED_PLACE[place])
        course.needs_grade = course.is_core
    elif is_extra and level > 0 and luck.random() < 0.55:
        course.required = curriculum.find(subject, place - 1)
    return course


def _special_topic(serial: int, subjects: int, themes: int, seed: int) -> Course:
    luck = Random(f"{seed} course {serial}")
    subject = luck.randrange(subjects)
    level = luck.choice([1, 2])
    return Course(serial, subject, NONE, level, luck.randrange(themes), _instructor(subject, luck))


def _instructor(subject: int, luck: Random) -> int:
    return 4 * subject + luck.randrange(4)


def _add_rules(course: Course, curriculum: Curriculum) -> None:
    program = course.subject % len(names.PROGRAMS)
    if course.required != NONE and curriculum.courses[course.required].sequel == NONE:
        curriculum.courses[course.required].sequel = course.serial

    if course.place == METHODS:
        course.by_placement = program == names.COMPUTING
        if program in (names.COMPUTING, names.LIFE_SCIENCES, names.ENGINEERING):
            course.has_lab_sections = True
            course.credits = 4
    elif course.place == COMPANION:
        _make_companion(course, program, curriculum)
    elif course.place == SPECIAL:
        _make_special(course, program, curriculum)
    elif course.place == CAPSTONE:
        course.majors_only = bool(curriculum.majors_in(course.subject))
    elif course.place == WORKSHOP:
        course.repeatable = program == names.HUMANITIES
    elif course.place == ELECTIVE:
        course.alternative = curriculum.find(course.subject, METHODS)
    elif course.place == RESEARCH and program == names.HUMANITIES:
        course.min_credits = 60
    elif course.place == RESEARCH:
        course.level = GRADUATE_LEVEL
        course.career = names.GRADUATE


def _make_companion(course: Course, program: int, curriculum: Curriculum) -> None:
    """The course that stands beside a subject's introduction."""
    intro = curriculum.find(course.subject, INTRO)
    if program in (names.LIFE_SCIENCES, names.ENGINEERING):
        course.is_lab = True
        course.is_core = True
        course.credits = 1
        course.corequisite = intro
        if program == names.LIFE_SCIENCES:
            curriculum.courses[intro].corequisite = course.serial
    elif program == names.COMPUTING:  # A survey for students of other subjects.
        course.barred_by = intro
        course.not_for_majors = bool(curriculum.majors_in(course.subject))
    elif program == names.BUSINESS:  # An honours version, which replaces the introduction.
        course.counts_as = intro
        course.barred_by = intro
    elif program == names.HUMANITIES:
        course.campus = names.MAIN_CAMPUS
        course.repeatable = True
    else:
        course.career = names.UNDERGRADUATE


def _make_special(course: Course, program: int, curriculum: Curriculum) -> None:
    """An upper-level elective, reached from this subject's introduction or from its neighbour's."""
    course.alternative = curriculum.find(course.subject + 1, INTRO)
    if program == names.COMPUTING:
        course.program = program
        course.min_credits = 24
    elif program == names.LIFE_SCIENCES:
        course.min_year = 3
    elif program == names.ENGINEERING:
        course.needs_consent = True
    elif program == names.HUMANITIES:  # Cross-listed with the subject before it.
        twin = curriculum.courses[course.serial - 1]
        twin.counts_as = course.serial
        course.counts_as = twin.serial
        course.required = twin.required
        course.alternative = twin.alternative
        course.season = twin.season
        course.theme = twin.theme
        course.instructor = twin.instructor
