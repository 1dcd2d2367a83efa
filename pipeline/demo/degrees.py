"""Majors and minors: their rules in each catalogue year, and a path that completes each of them."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pipeline.demo import curriculum as places
from pipeline.demo import names
from pipeline.demo.calendar import Term
from pipeline.demo.catalogue import Row, course_ids, tables_of
from pipeline.demo.curriculum import MIN_GRADE, NONE, Curriculum

REVISED_EVERY = 4  # Years between one catalogue of rules and the next.
MINORS = len(names.PROGRAMS)
PLACEMENT_RULE = "placement"


@dataclass
class Rule:
    """A row of `degree_rules`, with its rows of `rule_courses` and the rules below it."""

    name: str
    cells: Row
    courses: list[Row] = field(default_factory=list)
    children: list[Rule] = field(default_factory=list)


def catalog_year_of(term_number: np.ndarray) -> np.ndarray:
    """The catalogue year of those who start in a term. It begins in the fall."""
    return (term_number - 1) // 2


def rule_id(major_id: str, catalog_year: int, name: str) -> str:
    """The ID of a rule, for a student of the given catalogue year."""
    revised = catalog_year - catalog_year % REVISED_EVERY
    return f"{major_id}-{revised}-{name}"


def degree_ids(curriculum: Curriculum) -> list[str]:
    """The majors, and then the minors."""
    majors = [names.major_id(major) for major in range(curriculum.majors)]
    return majors + [names.minor_id(subject) for subject in range(MINORS)]


def degree_paths(curriculum: Curriculum) -> np.ndarray:
    """For each of `degree_ids`, courses that complete it in any catalogue year, padded with NONE."""
    paths = [_major_path(major, curriculum) for major in range(curriculum.majors)]
    paths += [_minor_path(subject, curriculum) for subject in range(MINORS)]
    padded = np.full((len(paths), max(map(len, paths))), NONE)
    for degree, path in enumerate(paths):
        padded[degree, : len(path)] = path
    return padded


def degree_tables(curriculum: Curriculum, terms: list[Term]) -> dict[str, pa.Table]:
    """`majors`, `requirements`, `degree_rules` and `rule_courses`."""
    ids = course_ids(curriculum)
    catalog_years = catalog_year_of(np.array([term.number for term in terms]))
    revisions = np.unique(catalog_years - catalog_years % REVISED_EVERY).tolist()
    rows: dict[str, list[Row]] = {"majors": [], "requirements": [], "degree_rules": [], "rule_courses": []}

    for major in range(curriculum.majors):
        major_id = names.major_id(major)
        rows["majors"].append({"major_id": major_id, "title": names.subject_name(major), "active": True})
        for course in range(major % curriculum.subjects, curriculum.standing, curriculum.subjects):
            rows["requirements"].append({"major_id": major_id, "course_id": ids[course]})
        for year in revisions:
            for rule in _major_rules(major, year, curriculum, ids):
                _add_rule(rows, rule, major_id, year)

    for subject in range(MINORS):
        minor_id = names.minor_id(subject)
        title = f"Minor in {names.subject_name(subject)}"
        # Not active, because nobody can choose it as their major.
        rows["majors"].append({"major_id": minor_id, "title": title, "active": False})
        for year in revisions:
            _add_rule(rows, _minor_rule(subject, curriculum), minor_id, year)
    return tables_of(rows)


def _add_rule(
    rows: dict[str, list[Row]], rule: Rule, major_id: str, year: int, parent: str | None = None
) -> None:
    own_id = rule_id(major_id, year, rule.name)
    keys = {"major_id": major_id, "rule_id": own_id, "parent_rule_id": parent, "catalog_year": year}
    rows["degree_rules"].append(keys | rule.cells)
    rows["rule_courses"].extend({"rule_id": own_id} | row for row in rule.courses)
    for child in rule.children:
        _add_rule(rows, child, major_id, year, own_id)


def _existing(curriculum: Curriculum, subject: int, *wanted: int) -> list[int]:
    """The subject's courses in these places, as far as it has them."""
    found = [curriculum.find(subject, place) for place in wanted]
    return [course for course in found if course != NONE]


def _core(major: int, curriculum: Curriculum) -> list[int]:
    candidates = _existing(curriculum, major, *places.CORE, places.COMPANION)
    return [course for course in candidates if curriculum.courses[course].is_core]


def _related_subject(major: int, curriculum: Curriculum) -> int:
    """Two majors that share a home subject differ in this one."""
    return (major + 1 + major // curriculum.subjects) % curriculum.subjects


def _major_path(major: int, curriculum: Curriculum) -> list[int]:
    related = _related_subject(major, curriculum)
    path = _core(major, curriculum)
    path += _existing(curriculum, major, places.SECOND_INTRO, places.WORKSHOP)
    path += _existing(curriculum, related, places.INTRO, places.METHODS)
    path += _existing(curriculum, major, places.ELECTIVE, places.SEMINAR)
    return path + _existing(curriculum, related, places.ADVANCED)


def _major_rules(major: int, year: int, curriculum: Curriculum, ids: list[str]) -> list[Rule]:
    def listed(courses: list[int]) -> list[Row]:
        return [{"course_id": ids[course]} for course in courses]

    related = _related_subject(major, curriculum)
    core = _core(major, curriculum)
    if curriculum.courses[curriculum.find(major, places.METHODS)].by_placement:
        core.remove(curriculum.find(major, places.INTRO))
    rules = [Rule("core", {"title": "Core courses", "min_grade": MIN_GRADE}, listed(core))]

    methods = _existing(curriculum, major, places.SECOND_INTRO, places.SECOND_METHODS, places.WORKSHOP)
    if len(methods) == 3:
        rules.append(Rule("methods", {"title": "Two methods courses", "need": 2}, listed(methods)))

    tracks = []
    for name, subject in (("track-a", related), ("track-b", (related + 1) % curriculum.subjects)):
        sequence = _existing(curriculum, subject, places.INTRO, places.METHODS)
        tracks.append(Rule(name, {"title": f"{names.subject_name(subject)} sequence"}, listed(sequence)))
    rules.append(Rule("track", {"title": "One supporting sequence", "need": 1}, children=tracks))

    rules.append(_electives(major, year, curriculum, ids))
    writing = {"title": "Two writing-intensive courses", "need": 2, "shares": True}
    rules.append(Rule("writing", writing, [{"tag": names.WRITING_TAG}]))
    if major % len(names.PROGRAMS) == names.ENGINEERING:
        rules.append(Rule(PLACEMENT_RULE, {"title": "Industrial placement", "unit": "manual"}))
    return rules


def _electives(major: int, year: int, curriculum: Curriculum, ids: list[str]) -> Rule:
    """Upper-level credits in the home subject, of which one course may come from the related one."""
    home = names.subject_name(major % curriculum.subjects)
    related = names.subject_name(_related_subject(major, curriculum))
    upper_level = {"number_from": 300, "number_to": 499}
    own: list[Row] = [{"subject": home} | upper_level]
    for course in _existing(curriculum, major, places.SPECIAL, places.CAPSTONE):
        if curriculum.courses[course].is_core or curriculum.courses[course].needs_consent:
            own.append({"course_id": ids[course], "exclude": True})
    outside = {"title": f"An elective in {related}", "unit": "credits", "need": 3, "at_most": 3}
    child = Rule("outside", outside, [{"subject": related} | upper_level])

    courses = len(_existing(curriculum, major, places.ELECTIVE, places.SEMINAR))
    # Every other revision asks for one course more.
    if courses == 0 or year // REVISED_EVERY % 2 == 0:
        courses += 1
    cells = {"title": "Upper-level electives", "unit": "credits", "need": 3 * courses}
    return Rule("electives", cells, own, [child])


def _minor_path(subject: int, curriculum: Curriculum) -> list[int]:
    wanted = (places.INTRO, places.METHODS, places.ADVANCED, places.SECOND_INTRO, places.WORKSHOP)
    return _existing(curriculum, subject, *wanted)


def _minor_rule(subject: int, curriculum: Curriculum) -> Rule:
    name = names.subject_name(subject)
    need = 3 * len(_minor_path(subject, curriculum))
    return Rule(
        "credits", {"title": f"Credits in {name}", "unit": "credits", "need": need}, [{"subject": name}]
    )
