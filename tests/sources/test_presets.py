"""Made-up exports in the two standard layouts, and the settings that `nextterm init` proposes."""

import shutil

import pytest
import yaml

from pipeline.errors import BadInput
from pipeline.sources import propose

ONEROSTER = {
    "manifest": "\ufeffpropertyName,value\noneroster.version,1.1\nfile.users,bulk\nfile.enrollments,bulk\n",
    "academicSessions": "sourcedId,status,type,startDate\nY,,schoolYear,2025-08-01\nF,,semester,2025-08-25\n"
    "Q2,,gradingPeriod,2025-10-20\nS,,semester,2026-01-12\n",
    "courses": 'sourcedId,status,title,grades,orgSourcedId,subjects\nbio,,Biology,"09,10",o,"Science,Life"\n'
    "art,tobedeleted,Art,,o,\n",
    "classes": 'sourcedId,status,courseSourcedId,termSourcedIds\nk1,,bio,"F,S"\nk2,,art,F\n'
    "k3,tobedeleted,art,S\n",
    "users": "sourcedId,status,enabledUser,role,password\n01,,true,student,x\n02,,false,student,x\n"
    "03,tobedeleted,true,student,x\nt,,true,teacher,x\n",
    "enrollments": "sourcedId,status,classSourcedId,userSourcedId,role\n1,,k1,01,student\n2,,k2,02,student\n"
    "3,,k1,t,teacher\n4,tobedeleted,k2,01,student\n5,,k3,01,student\n6,,k1,03,student\n",
}
VERSION_1_2 = {
    "manifest": "propertyName,value\noneroster.version,1.2\nfile.roles,bulk\n",
    "users": "sourcedId,status,enabledUser\n01,,true\n02,,false\n03,tobedeleted,true\nt,,true\n",
    "roles": "sourcedId,status,userSourcedId,roleType,role\na,,01,primary,student\nb,,01,secondary,aide\n"
    "c,,02,primary,student\nd,,t,primary,teacher\ne,tobedeleted,t,secondary,student\nf,,03,primary,student\n",
}
CANVAS = {
    "terms": "term_id,name,status,start_date\nF,Fall,active,2025-08-25T00:00:00Z\n"
    "S,Spring,active,2026-1-12 00:00:00\nD,Default,active,\n",
    "courses": "course_id,short_name,long_name,account_id,term_id,status\ne2,ENG1,Old title,A,F,completed\n"
    "e1,ENG1,Writing,A,S,active\nw,WGS1,Gender,B,F,active\no,ORI,Welcome,,D,active\nx,OLD,Gone,,F,deleted\n",
    "sections": "section_id,course_id,status\ns1,e2,active\ns2,e2,active\ns3,w,active\n",
    "xlists": "xlist_course_id,section_id,status\ne2,s3,active\nw,s1,deleted\n",
    "users": "user_id,password,status\n01,x,active\n02,x,suspended\n03,x,deleted\nt,x,active\n",
    "enrollments": "course_id,user_id,role,section_id,status\ne2,01,student,s1,completed\n"
    ",01,student,s2,active\n"
    "w,02,student,s3,inactive\no,01,student,,active\ne1,t,teacher,,active\ne1,02,student,,deleted\n"
    "x,01,student,,active\ne1,03,student,,active\n",
}


@pytest.mark.parametrize("changes", [{}, VERSION_1_2], ids=["1.1", "1.2"])
def test_oneroster(export, tmp_path, changes):
    export.write(**ONEROSTER | changes)
    settings = yaml.safe_load(propose(shutil.make_archive(tmp_path / "roster", "zip", export.path)))
    assert settings["preset"] == "oneroster"

    def rows(*what):
        return export.rows(*what, **settings)

    assert rows("enrollments", "student_id", "course_id", "term_id") == [
        ("01", "bio", "F"),
        ("02", "art", "F"),
    ]
    assert rows("students", "student_id", "active") == [("01", True), ("02", False)]
    assert rows("courses", "subject", "level", "active") == [(None, None, False), ("Science", "09", None)]
    assert rows("offerings", "course_id", "term_id") == [("art", "F"), ("bio", "F"), ("bio", "S")]
    assert rows("course_instructors", "course_id", "instructor_id") == [("bio", "t")]
    assert rows("terms", "term_id") == [("F",), ("S",)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"manifest": "propertyName,value\nfile.enrollments,delta\n"}, "enrollments.csv is a delta"),
        ({"manifest": VERSION_1_2["manifest"]}, "lacks roles.csv"),
        ({"enrollments": ONEROSTER["enrollments"] + "7,,k9,01,student\n"}, "not in classes"),
    ],
)
def test_oneroster_refusals(export, changes, cause):
    with pytest.raises(BadInput, match=cause):
        export.write(**ONEROSTER | changes).extract(preset="oneroster")


def test_canvas(export):
    settings = yaml.safe_load(propose(str(export.write(**CANVAS).path)))

    def rows(*what):
        return export.rows(*what, **settings)

    assert rows("enrollments", "student_id", "course_id", "term_id", "status") == [
        ("01", "ENG1", "F", "completed"),
        ("01", "ORI", None, None),
        ("02", "ENG1", "F", "withdrawn"),
    ]
    assert rows("courses", "course_id", "title") == [
        ("ENG1", "Writing"),
        ("ORI", "Welcome"),
        ("WGS1", "Gender"),
    ]
    assert rows("students", "student_id", "active") == [("01", True), ("02", False)]
    assert rows("offerings", "course_id", "term_id") == [("ENG1", "F"), ("ENG1", "S"), ("WGS1", "F")]
    assert rows("equivalences", "course_id", "same_as_course_id") == [("WGS1", "ENG1")]
    assert rows("course_instructors", "course_id", "instructor_id") == [("ENG1", "t")]


def test_canvas_role_ids_must_be_named(export):
    export.write(
        **CANVAS | {"enrollments": "section_id,user_id,role_id,status\ns1,01,3,active\ns1,t,4,active\n"}
    )
    with pytest.raises(BadInput, match="role_id"):
        export.extract(preset="canvas")
    named = {"preset": "canvas", "tables": {"enrollments": {"where": {"role_id": 3}}}}
    assert export.rows("enrollments", "student_id", "course_id", **named) == [("01", "ENG1")]
    assert export.rows("students", "student_id", **named) == [("01",)]


def test_a_proposal_runs_once_its_todos_are_settled(export):
    export.write(
        registrations="EMPLID,Subject,Catalog Nbr,STRM,Status,Grade,Email\n"
        "007,MATH,101,2248,Enrolled,,a@x\n008,MATH,101,2248,W,WF,b@x\n",
        clubs="Club Name,Kind\nChess,games\n",
    )
    text = propose(str(export.path))
    assert "TODO activity_id" in text and '#     "WF":' in text and "a@x" not in text and "007" not in text
    settings = yaml.safe_load(text)
    assert '"W"' in str(export.refusal(**settings))

    settings["tables"]["enrollments"]["values"]["status"]["W"] = "waitlisted"
    settings["tables"]["activities"]["columns"] = {"activity_id": "Club Name"}
    settings["grades"] = {"scale": {"WF": "fail"}}
    assert export.rows("enrollments", "student_id", "course_id", "term_id", "status", **settings) == [
        ("007", "MATH 101", "2248", "in_progress"),
        ("008", "MATH 101", "2248", "waitlisted"),
    ]
