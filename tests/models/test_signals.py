"""Each source of evidence, planted alone, is found: metapaths, new courses, new students and majors."""

import random

import numpy as np
import pytest

from pipeline.models.registry import MODELS
from pipeline.models.when.config import METAPATHS
from pipeline.ranking.metrics import NDCG, ranking_metrics
from tests.worlds import GROUPS, TERM_ROWS, World, own_share, planted, recipe, took

PEOPLE = [f"{GROUPS[number % 4]}-{number:03}" for number in range(240)]
TABLES = {"course": "enrollments", "activity": "participations", "major": "major_preferences"}


def choices(target, students, count=3, among=6):
    dice = random.Random(0)
    return [
        {"student_id": student, f"{target}_id": f"{student[0]}-{target}{item}", "rank": rank}
        for student in students
        for rank, item in enumerate(dice.sample(range(among), count), 1)
    ]


def evidence(metapath):
    """Rows that give every student's group away through this metapath and no other."""
    if metapath == "SES":
        return {
            "students": [{"student_id": s, "monthly_spend": GROUPS.index(s[0]) * 100 + 1} for s in PEOPLE]
        }
    if metapath == "SPS":
        marks = dict(zip(GROUPS, ["65", "75", "85", "95"], strict=True))
        return {"enrollments": [took(s, course, grade=marks[s[0]]) for s in PEOPLE for course in "XYZ"]}
    if metapath in ("SMS_2", "SMS_3"):
        rank = 4 - int(metapath[-1])
        ranked = [(s, f"{s[0]}-major0", rank) for s in PEOPLE] + [(s, "everyone's", 3 - rank) for s in PEOPLE]
        return {"major_preferences": [{"student_id": s, "major_id": m, "rank": r} for s, m, r in ranked]}
    if metapath in ("SACAS", "ACA"):
        return {
            "activities": [
                {"activity_id": f"{g}-activity{n}", "category": g} for g in GROUPS for n in range(6)
            ]
        }
    courses = [{"course_id": f"{group}-course{number}"} for group in GROUPS for number in range(6)]
    facts = {"subject": "courses", "instructor_id": "course_instructors", "value": "course_tags"}
    if column := {"KUK": "subject", "KIK": "instructor_id", "KTK": "value"}.get(metapath):
        return {facts[column]: [row | {column: row["course_id"][0], "relation": "topic"} for row in courses]}
    target = {"SKS": "course", "SAS": "activity", "SMS": "major"}[metapath]
    return {TABLES[target]: choices(target, PEOPLE)}


@pytest.mark.parametrize(
    ("target", "metapath"), [(t, name) for t, names in METAPATHS.items() for name in names]
)
def test_each_default_metapath_recovers_a_signal_planted_for_it(target, metapath):
    rows, table = evidence(metapath), TABLES[target]
    if table in rows and metapath.startswith("SMS_"):
        # Among three, so that each major has the ten students that it takes to be learned from.
        third_choices = choices(target, PEOPLE[:200], 1, among=3)
        rows[table] += [row | {"rank": 3} for row in third_choices if row["major_id"][-1] != "0"]
    elif table not in rows:
        # The last students have chosen nothing, unless the metapath reads their choices.
        rows[table] = choices(
            target, PEOPLE if metapath in ("SACAS", "ACA") or metapath[0] == "K" else PEOPLE[:200]
        )
    world = World(rows)

    def share(metapaths):
        # At an α of 1, a score is the fused vector's alone.
        lists = world.lists("when", target, metapaths={target: metapaths}, alpha=1, tune={})
        return own_share({student: lists[student] for student in PEOPLE[200:]}, places=2)

    assert share([metapath]) > 0.9
    assert share([]) < 0.5


TITLES = {
    "english": ["Organic chemistry", "Medieval history", "Linear algebra", "Piano workshop"],
    "chinese": ["有机化学", "中国历史", "线性代数", "钢琴演奏"],
}


@pytest.mark.parametrize("clue", ["instructor", *TITLES])
def test_a_course_that_nobody_took_is_found_from_its_content(clue):
    rows = planted(400)
    ids = [row["course_id"] for row in rows["courses"]] + [f"{group}-new" for group in GROUPS]
    rows["courses"] = [{"course_id": course} for course in ids]
    if clue == "instructor":
        rows["course_instructors"] = [{"course_id": course, "instructor_id": course[0]} for course in ids]
    else:
        for number, row in enumerate(rows["courses"]):
            row["title"] = f"{TITLES[clue][GROUPS.index(row['course_id'][0])]} {number % 7}"
    lists = World(rows).lists("blend", top_n=84, without=["when", "fkgcf"])
    assert (
        own_share({s: [item for item in items if item.endswith("new")] for s, items in lists.items()}, 1)
        > 0.9
    )
    # It also competes with known courses: it stands ahead of most of the 59 of other groups.
    assert np.median([items.index(f"{student[0]}-new") for student, items in lists.items()]) < 25


@pytest.fixture(scope="module")
def with_newcomers():
    rows = planted(400, programs=True)
    rows["students"] += [{"student_id": f"{group}-new", "program": group} for group in GROUPS]
    return World(rows)


@pytest.mark.parametrize("name", MODELS)
def test_a_student_with_no_history_is_served_from_their_programme(with_newcomers, name):
    lists = with_newcomers.lists(name)
    assert own_share({group: lists[f"{group}-new"] for group in GROUPS}) > 0.9


@pytest.mark.parametrize("name", ["popular", "ease", "when"])
def test_a_student_with_no_history_is_served_from_their_level(name):
    students = [{"student_id": student, "program": "one", "level": student[0]} for student in PEOPLE]
    lists = World({"students": students, "enrollments": choices("course", PEOPLE[:200])}).lists(name)
    assert own_share({student: lists[student] for student in PEOPLE[200:]}) == 1


def declared_majors(program):
    students = [
        {"student_id": s, "major_id": f"{s[0]}-major" if s in PEOPLE[:200] else None, "program": program(s)}
        for s in PEOPLE
    ]
    return {"students": students, "terms": TERM_ROWS}


def test_majors_are_learned_from_what_earlier_students_declared():
    rows = declared_majors(lambda student: None) | {"participations": choices("activity", PEOPLE)}
    lists = World(rows).lists("when", "major")
    assert own_share({student: lists[student] for student in PEOPLE[200:]}, places=1) > 0.9
    assert not any(f"{student[0]}-major" in lists[student] for student in PEOPLE[:200])


@pytest.mark.parametrize(
    "program",
    [lambda s: None, lambda s: f"BSc {s[0]}", lambda s: f"BSc {s[0]}" if int(s[2:]) % 12 < 8 else "General"],
    ids=["no programme", "all programmes name the major", "most programmes name the major"],
)
def test_a_hidden_major_is_not_read_from_the_declaration_or_a_programme_that_encodes_it(program):
    holdout = World(declared_majors(program)).training_set("major").hide("fold0").among(1000)
    for name in ("popular", "when", "blend"):
        first = holdout.lists(recipe(name).fit(holdout.training_set), 1)
        # Nothing else is known of these students, so a quarter is chance.
        assert ranking_metrics(first, holdout.held.rows())[NDCG].mean() < 0.5


def test_the_degree_member_nominates_what_was_still_owed_before_the_hidden_term():
    rows = planted(80)
    rows["students"] = [row | {"major_id": "M"} for row in rows["students"]]
    rows["majors"] = [{"major_id": "M"}]
    rows["degree_rules"] = [{"major_id": "M", "rule_id": "core"}]
    core = {f"a-course{number:02}" for number in range(6)}
    rows["rule_courses"] = [{"rule_id": "core", "course_id": course} for course in sorted(core)]
    world = World(rows)
    holdout = world.training_set().hide("next")
    blend = recipe("blend", without=["when", "fkgcf"]).fit(holdout.training_set)
    [nomination] = blend.signals.fitted.degree.nominations(holdout.students)

    owed = {(world.students[s], world.items()[i]) for s, i in np.argwhere(nomination.scores > 0.5)}
    earlier = {(row["student_id"], row["course_id"]) for row in rows["enrollments"] if row["term_id"] != "T5"}
    assert owed == {(student, course) for student in world.students for course in core} - earlier
    assert owed & world.pairs(holdout.held)


def test_a_small_college_with_a_mostly_untaken_catalogue_lists_what_it_has_evidence_for():
    rows = planted(80)
    rows["courses"] += [{"course_id": f"untaken{n}", "department": "xyz"[n % 3]} for n in range(200)]
    world = World(rows)
    assert world.fit("blend", without=["when", "fkgcf"]).rerankers.new is None
    assert own_share(world.lists("blend", without=["when", "fkgcf"])) > 0.9
