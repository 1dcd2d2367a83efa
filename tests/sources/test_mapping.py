import itertools
from datetime import date

import pytest
from pydantic import ValidationError

from pipeline.sources.config import Extraction

TWO = "student_id,course_id\n"


def test_names_keys_constants_filters_and_codes(export):
    export.write(
        history="PIDM,SUBJ,NUMB,RSTS,LEVEL,EMAIL\n1,MATH,010,re,UG,a@x\n1,CS,2,,UG,a@x\n2,CS,2,RE,GR,b@x\n"
        "3,CS,2,XX,UG,c@x\n"
    )
    mapping = {
        "table": "history",
        "columns": {"student_id": "pidm", "course_id": ["subj", "numb"], "status": "rsts"},
        "constants": {"sequence": 1},
        "where": {"level": "ug"},
        "where_not": {"rsts": ["XX"]},
        "values": {"status": {"RE": "registered", "": "completed"}},
    }
    assert export.rows("enrollments", "course_id", "status", "sequence", tables={"enrollments": mapping}) == [
        ("CS 2", "completed", 1),
        ("MATH 010", "registered", 1),
    ]
    [filtered] = export.extract(tables={"enrollments": mapping}).findings
    assert (filtered.count, filtered.first_line) == (2, 4)


def test_sections_lead_to_courses_through_a_lookup(export):
    export.write(
        enrollments="student_id,crn,term_id\ns,10,FA\ns,11,FA\ns,10,SP\nt,99,SP\n",
        sections="crn,term,code\n10,FA,BIO1-01\n11,FA,BIO1-L1\n10,SP,ART2-01\n",
    )
    lookup = {"match": ["crn", "term_id"], "key": ["crn", "term"]}
    course = {"join": "sections.code", "pattern": "^(.*)-"}
    tables = {"enrollments": {"lookups": {"sections": lookup}, "columns": {"course_id": course}}}
    settings = {"tables": tables, "checks": {"max_set_aside": 0.5}}
    assert export.rows("enrollments", "course_id", "term_id", **settings) == [("ART2", "SP"), ("BIO1", "FA")]
    assert export.extract(**settings).set_aside["enrollments"]["sections lookup"].to_pylist() == ["99 SP"]

    export.write(sections="crn,term,code\n10,FA,BIO1-01\n10,FA,ART2-01\n")
    assert "the same crn and term as another row" in str(export.refusal(**settings))


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        (["completed,B", "completed,"], ("completed", "B")),
        (["completed,F", "completed,P"], ("completed", "F")),
        (["completed,I", "completed,C"], ("completed", "C")),
        (["completed,C", "completed,A", "completed,B"], ("completed", "A")),
        (["dropped,", "registered,", "waitlisted,"], ("registered", None)),
        (["withdrawn,W", "in_progress,"], ("in_progress", None)),
        ([",W", "dropped,"], (None, "W")),
        ([",W", ","], (None, "W")),
        ([",AU", ","], (None, "AU")),
        (["completed,W", "registered,"], ("completed", "W")),
        (["withdrawn,W", "completed,"], ("withdrawn", "W")),
        ([",W", "transferred,"], ("transferred", None)),
        ([",W", ",B", ","], (None, "B")),
        (["withdrawn,", ","], (None, None)),
    ],
)
def test_one_term_folds_by_the_rule_in_any_order(export, rows, kept):
    for order in itertools.permutations(rows):
        export.write(
            enrollments="student_id,course_id,term_id,status,grade\n" + "\n".join(f"s,c,T,{r}" for r in order)
        )
        assert export.rows("enrollments", "status", "grade") == [kept]


def test_a_withdrawal_by_status_speaks_for_the_lab_where_the_source_gives_grades(export):
    export.write(enrollments="student_id,course_id,status,grade\ns,c,withdrawn,\ns,c,,\nt,c,,B\n")
    assert export.rows("enrollments", "status", "grade") == [("withdrawn", None), (None, "B")]


def test_only_an_unfinished_attempt_keeps_each_of_its_sections(export):
    export.write(
        enrollments="student_id,course_id,term_id,status,grade,section_id,credits\n"
        "s,c,T,registered,,lab,0\ns,c,T,registered,,lecture,4\ns,c,T,dropped,,old,5\n"
        "t,c,T,completed,,lab,0\nt,c,T,completed,B,lecture,4\n"
    )
    assert export.rows("enrollments", "student_id", "section_id", "credits") == [
        ("s", "lab", 4),
        ("s", "lecture", 4),
        ("t", "lecture", 4),
    ]


def test_a_lab_without_credits_leaves_its_lecture_the_hours_of_the_course(export):
    export.write(
        enrollments="student_id,course_id,term_id,grade,section_id,credits\n"
        "s,c,T,,lab,0\ns,c,T,B,lecture,\n"
        "t,c,T,,lab,\nt,c,T,B,lecture,4\n"
        "u,c,T,B,lecture,0\n"
    )
    assert export.rows("enrollments", "student_id", "credits") == [("s", None), ("t", 4), ("u", 0)]


def test_a_pattern_that_backtracks_is_stopped(export, monkeypatch):
    monkeypatch.setattr("pipeline.sources.mapping.scope.PATTERN_SECONDS", 0.05)
    export.write(enrollments=TWO + "s," + "a" * 60 + "!\n")
    tables = {"enrollments": {"columns": {"course_id": {"join": "course_id", "pattern": "^(a|aa)+$"}}}}
    assert "takes too long" in str(export.refusal(tables=tables))


def test_a_fold_keeps_the_first_date_and_any_rating(export):
    export.write(
        enrollments="student_id,course_id,term_id,enrolled_at,grade,rating\n"
        "s,c,T,2026-01-09,A,\ns,c,T,2026-01-02,,4\ns,c,T,,,\n"
    )
    assert export.rows("enrollments", "enrolled_at", "grade", "rating") == [(date(2026, 1, 2), "A", 4)]


@pytest.mark.parametrize("time", ["term_id", "sequence"])
def test_retakes_stay(export, time):
    export.write(enrollments=f"student_id,course_id,{time},grade\ns,c,1,F\ns,c,2,B\n")
    assert export.rows("enrollments", "grade") == [("F",), ("B",)]


def test_the_latest_change_wins_within_its_section(export):
    export.write(
        enrollments="student_id,course_id,term_id,crn,grade,changed\n"
        "s,c,T,1,A,12/20/2025 9:00 AM\ns,c,T,1,B,1/5/2026 11:00 AM\ns,c,T,1,C,1/5/2026 2:00 PM\n"
        "s,c,T,lab,,2/1/2026 9:00 AM\n"
    )
    tables = {"enrollments": {"latest_by": "changed", "section": "crn"}}
    assert export.rows("enrollments", "grade", tables=tables) == [("C",)]


def test_sections_stay_as_rows_with_their_own_seats(export):
    export.write(
        enrollments=TWO + "s,a\n",
        offerings="course_id,term_id,crn,seats_left,days\n"
        "a,T,1,5,M\na,T,1,4,F\na,T,2,5,M\na,T,2,5,M\na,T,3,-2,\nb,T,4,0,M\nb,T,4,,F\n",
    )
    rows = export.rows(
        "offerings", "section_id", "days", "seats_left", tables={"offerings": {"section": "crn"}}
    )
    assert set(rows) == {
        ("1", "M", 5),
        ("1", "F", 5),
        ("2", "M", 5),
        ("3", None, 0),
        ("4", "M", None),
        ("4", "F", None),
    }
    assert len(rows) == 6


def test_terms_need_an_order(export):
    export.write(enrollments="student_id,course_id,term_id\ns,a,T10\ns,b,T9\n")
    assert "sequence_from_term" in export.extract().findings[0].message
    ordered = {"enrollments": {"sequence_from_term": True}}
    assert export.rows("enrollments", "term_id", "sequence", tables=ordered) == [("T10", 2), ("T9", 1)]
    rows = [{"term_id": "T9", "start_date": date(2025, 9, 1)}, {"term_id": "T10", "start_date": "2026-01-12"}]
    assert not export.extract(tables={"terms": {"rows": rows}}).findings


def test_yaml_booleans_match_the_words_they_were_typed_as(export):
    export.write(enrollments=TWO + "s,c\nt,c\n", students="student_id,left\ns,No\nt,Yes\n")
    tables = {"students": {"columns": {"active": "left"}, "values": {"active": {False: True, True: False}}}}
    assert export.rows("students", "active", tables=tables) == [(True,), (False,)]


def test_a_filter_on_true_takes_any_way_of_saying_yes(export):
    export.write(enrollments="student_id,course_id,void\ns,a,1\ns,b,Y\ns,c,0\n")
    assert export.rows("enrollments", "course_id", tables={"enrollments": {"where_not": {"void": True}}}) == [
        ("c",)
    ]


def test_spending_and_audit_columns_are_read_only_on_request(export):
    export.write(enrollments=TWO + "s,c\n", students="student_id,monthly_spend,Band\ns,unreadable,low\nt,,\n")
    assert export.rows("students", "monthly_spend") == [(None,), (None,)]
    assert "audit" not in export.extract().snapshot.tables
    assert export.rows("audit", "student_id", "attribute", "value", audit_columns=["band"]) == [
        ("s", "band", "low")
    ]
    assert 'no column "sex"' in str(export.refusal(audit_columns=["sex"]))


def test_near_misses_are_pointed_out(export):
    export.write(enrollments="student_id,course_id,grades\ns,c,A\n", prerequisite="")
    assert [(f.table, f.column) for f in export.extract().findings] == [
        ("enrollments", "grade"),
        ("prerequisites", None),
    ]
    export.write(students="student_id,opted_out\ns,yes\n")
    assert '"opted_out" is not read' in str(export.refusal())


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"enrolments": {}}, 'Did you mean "enrollments"'),
        ({"courses": {"columns": {"titel": "x"}}}, 'Did you mean "title"'),
        ({"courses": {"table": "a", "query": "SELECT 1"}}, "only one of"),
        ({"courses": {"columns": {"title": {"join": "x", "pattern": "("}}}}, "not a regular expression"),
    ],
)
def test_a_wrong_mapping_is_explained(tables, cause):
    with pytest.raises(ValidationError, match=cause):
        Extraction(tables=tables)
