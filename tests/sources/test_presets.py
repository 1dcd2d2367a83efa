"""Made-up exports in the standard layouts."""

import shutil
from datetime import date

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
    assert rows("offerings", "course_id", "term_id") == [("art", "F"), ("bio", "F")]
    assert rows("course_instructors", "course_id", "instructor_id") == [("bio", "t")]
    assert rows("terms", "term_id") == [("F",), ("S",)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"manifest": "propertyName,value\nfile.enrollments,delta\n"}, "enrollments.csv is a delta"),
        ({"manifest": VERSION_1_2["manifest"]}, "lacks roles.csv"),
        ({"manifest": "propertyName,value\nfile.enrollments,absent\n"}, "enrollments.csv is absent"),
        ({"academicSessions": "sourcedId,startDate\nW,2025-08-25\n"}, "none of the terms that classes.csv"),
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


def test_canvas_provisioning_report(export):
    export.write(
        terms="term_id,status,start_date,date_override_enrollment_type\nF,active,2025-08-25,\n"
        "F,active,2025-08-01,TeacherEnrollment\nX,deleted,2026-01-12,\n,active,2020-01-01,\n",
        courses="canvas_course_id,course_id,short_name,long_name,term_id,status\n1,e,ENG1,Writing,F,concluded\n"
        "2,w,WGS1,Gender,F,unpublished\n3,,ART1,Drawing,F,active\n4,m,MUS1,Song,X,active\n",
        sections="canvas_section_id,section_id,canvas_course_id,course_id,status\n7,,1,e,active\n8,,3,,active\n",
        xlist="canvas_xlist_course_id,xlist_course_id,canvas_section_id,section_id,status,"
        "canvas_nonxlist_course_id,nonxlist_course_id\n1,e,7,,active,2,w\n",
        users="user_id,status\n01,active\n02,active\n03,active\n,active\n",
        enrollments="canvas_course_id,course_id,user_id,role,canvas_section_id,section_id,status,base_role_type\n"
        "1,e,01,Online learner,7,,concluded,StudentEnrollment\n3,,01,student,8,,invited,StudentEnrollment\n"
        "3,,02,student,8,,active,StudentEnrollment\n1,e,03,student,7,,rejected,StudentEnrollment\n"
        "3,,,student,8,,active,StudentEnrollment\n",
    )
    assert export.rows("enrollments", "student_id", "course_id", "status", preset="canvas") == [
        ("01", "ENG1", "completed"),
        ("02", "ART1", None),
    ]
    assert export.rows("students", "student_id", preset="canvas") == [("01",), ("02",), ("03",)]
    assert export.rows("terms", "term_id", "start_date", preset="canvas") == [("F", date(2025, 8, 25))]
    assert export.rows("equivalences", "course_id", "same_as_course_id", preset="canvas") == [
        ("WGS1", "ENG1")
    ]


def test_canvas_users_named_by_integration_id(export):
    users = "user_id,integration_id,status\n01,a,active\n02,b,active\n03,c,active\n"
    enrollments = (
        "course_id,user_id,user_integration_id,role,status\ne1,,a,student,active\nw,02,,student,active\n"
    )
    export.write(**CANVAS | {"users": users, "enrollments": enrollments})
    assert export.rows("enrollments", "student_id", "course_id", preset="canvas") == [
        ("01", "ENG1"),
        ("02", "WGS1"),
    ]
    assert export.rows("students", "student_id", preset="canvas") == [("01",), ("02",)]
    assert any("Include deleted objects" in note.message for note in export.extract(preset="canvas").findings)


TWO_YEARS = ONEROSTER | {
    "academicSessions": "sourcedId,type,startDate,endDate\nY1,schoolYear,2024-08-01,2025-07-01\n"
    "F1,semester,2024-08-26,2024-12-20\nS1,semester,2025-01-13,2025-05-20\n"
    "Y2,schoolYear,2025-08-01,2026-07-01\nF2,semester,2025-08-25,2025-12-20\n",
    "courses": "sourcedId,schoolYearSourcedId,title,courseCode\nb2,Y2,Biology,BIO\nb1,Y1,Old title,BIO\n"
    "a1,Y1,Art,X\nm1,Y1,Music,X\n",
    "classes": 'sourcedId,courseSourcedId,termSourcedIds\nk1,b1,"S1,F1"\nk2,b2,Y2\nk3,a1,F1\nk4,m1,S1\n',
    "enrollments": "classSourcedId,userSourcedId,role,endDate\nk1,01,student,2025-05-15\n"
    "k1,02,student,2024-12-20\nk3,01,student,2024-08-20\nk4,01,student,\n",
}


def test_oneroster_years_are_one_course_and_leaving_is_not_taking(export):
    def rows(*what, **settings):
        return export.rows(*what, preset="oneroster", **settings)

    export.write(**TWO_YEARS)
    assert rows("courses", "course_id", "title") == [("BIO", "Biology"), ("a1", "Art"), ("m1", "Music")]
    assert rows("enrollments", "student_id", "course_id", "term_id", "status") == [
        ("01", "BIO", "F1", None),
        ("01", "a1", "F1", "dropped"),
        ("01", "m1", "S1", None),
        ("02", "BIO", "F1", "withdrawn"),
    ]
    assert rows("offerings", "course_id", "term_id") == [
        ("BIO", "F1"),
        ("BIO", "F2"),
        ("a1", "F1"),
        ("m1", "S1"),
    ]
    assert rows("terms", "term_id") == [("F1",), ("F2",), ("S1",)]
    assert len(rows("courses", "course_id", oneroster={"course_id": "sourcedId"})) == 4


def test_oneroster_passes_over_a_file_that_the_manifest_calls_absent(export):
    stale = {
        "manifest": "propertyName,value\nfile.roles,absent\n",
        "roles": "userSourcedId,role\nt,student\n",
    }
    assert export.write(**ONEROSTER | stale).rows("students", "student_id", preset="oneroster") == [
        ("01",),
        ("02",),
    ]


SDS_CLASSIC = {
    "Section": "SIS ID,Section Name,Term SIS ID,Term StartDate,Term EndDate,Course SIS ID,Course Name\n"
    "k1,Bio 1,F,8/25/2025,12/20/2025,bio,Biology\nk2,Bio 2,S,1/13/2026,5/20/2026,bio,Biology\n",
    "Student": "SIS ID,Password,Status\n01,x,Active\n",
    "StudentEnrollment": "Section SIS ID,SIS ID\nk1,01\n",
    "TeacherRoster": "Section SIS ID,SIS ID\nk1,t\n",
}
SDS_2_1 = {
    "academicSessions": "sourcedId,type,startDate,endDate\nF,semester,2025-08-25,2025-12-20\n"
    "S,semester,2026-01-13,2026-05-20\n",
    "courses": "sourcedId,orgSourcedId,title,code\nbio,o,Biology,B1\n",
    "classes": "sourcedId,orgSourcedId,sessionSourcedIds,courseSourcedId\nk1,o,F,bio\nk2,o,S,bio\nhome,o,,\n",
    "users": "sourcedId,username\n01,a\nt,b\n",
    "roles": "userSourcedId,orgSourcedId,role\n01,o,Student\n01,p,student\nt,o,professor\n",
    "enrollments": "classSourcedId,userSourcedId,role\nk1,01,student\nhome,01,student\nk1,t,professor\n",
}


@pytest.mark.parametrize("files", [SDS_CLASSIC, SDS_2_1], ids=["classic", "2.1"])
def test_school_data_sync(export, files):
    settings = yaml.safe_load(propose(str(export.write(**files).path)))
    assert settings["preset"] == "sds"
    assert export.rows("enrollments", "student_id", "course_id", "term_id", **settings) == [
        ("01", "bio", "F")
    ]
    assert export.rows("students", "student_id", **settings) == [("01",)]
    assert export.rows("courses", "title", **settings) == [("Biology",)]
    assert export.rows("offerings", "term_id", **settings) == [("F",), ("S",)]
    assert export.rows("terms", "start_date", **settings) == [(date(2025, 8, 25),), (date(2026, 1, 13),)]
    assert export.rows("course_instructors", "instructor_id", **settings) == [("t",)]


def test_school_data_sync_without_courses_says_what_to_export(export):
    export.write(**SDS_CLASSIC | {"Section": "SIS ID,Section Name\nk1,Bio 1\n"})
    assert "Export it with Course SIS ID" in propose(str(export.path))
