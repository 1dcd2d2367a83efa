"""The tables and columns that carry the registrar's rules."""

import pytest

BASE = {
    "enrollments": "student_id,course_id\ns,a\n",
    "students": "student_id,level\ns,Senior\n",
    "courses": "course_id\na\nb\n",
    "majors": "major_id\nm\n",
    "degree_rules": "major_id,rule_id\nm,r\n",
}
MEETINGS = "course_id,term_id,days,start_time,end_time\na,T,MWF,0900,0950\n"


def test_rules_are_read_as_people_write_them(export):
    export.write(**BASE).write(
        students="student_id,catalog_year,load\ns,2024-25,12 credits\n",
        courses="course_id,hours,number\na,1-4,010\nb,3 hours.,101L\n",
        offerings=MEETINGS + "b,T,Tu Th,1:30 PM,2:45pm\nb,T,TBA,TBA,\n",
        restrictions='Course ID,Attribute,Value\na,Min Credits,"29,5"\nb,CONSENT,\nb,level,Senior\n',
        prerequisites='course_id,test_id,min_score\na,SAT,"1,200"\nb,ACT,24.5\nb,SAT,\n',
        overrides="student_id,item_id,action,target\ns,a,Deny,\ns,r,ALLOW,Rule\n",
    )
    assert export.rows("students", "catalog_year", "load") == [(2024, 12)]
    assert export.rows("courses", "hours", "number") == [(1, "010"), (3, "101L")]
    assert export.rows("offerings", "days", "start_time", "end_time") == [
        ("MWF", "09:00", "09:50"),
        (None, None, None),
        ("TR", "13:30", "14:45"),
    ]
    assert export.rows("restrictions", "attribute", "value") == [
        ("min_credits", "29.5"),
        ("consent", None),
        ("level", "Senior"),
    ]
    assert export.rows("prerequisites", "min_score") == [(1200,), (24.5,), (None,)]
    assert export.rows("overrides", "action", "target") == [("deny", None), ("allow", "rule")]


@pytest.mark.parametrize(
    ("table", "text", "cause"),
    [
        ("restrictions", "course_id,attribute,value\na,major,m\na,colour,red", 'known attribute: "colour"'),
        ("restrictions", "course_id,attribute,value\na,major,m\nx,major,m", 'not in courses: "x"'),
        ("restrictions", "course_id,attribute,value\na,major,m\na,major,", "no value"),
        ("restrictions", "course_id,attribute,value\na,major,m\na,min_credits,many", "not a number"),
        ("restrictions", "course_id,attribute,exclude\na,consent,\nb,consent,Y", "consent and exclude"),
        ("restrictions", "course_id,attribute,value\na,level,Junior\na,level,senior", "only in case"),
        ("antirequisites", "course_id,barred_by_course_id\na,b\na,x", 'not in courses: "x"'),
        ("overrides", "student_id,item_id,action\ns,a,pin\ns,a,veto", 'known action: "veto"'),
        ("overrides", "student_id,item_id,action,target\ns,a,pin,\ns,a,pin,club", 'known target: "club"'),
        ("overrides", "student_id,item_id,action\ns,a,pin\ns,x,deny", 'not in courses: "x"'),
        (
            "overrides",
            "student_id,item_id,action,target\ns,r,allow,rule\ns,q,allow,rule",
            "not in degree_rules",
        ),
        ("degree_rules", "major_id,rule_id,unit\nm,r,credits\nm,q,points", 'known unit: "points"'),
        ("rule_courses", "rule_id,course_id\nr,a\nq,a", 'not in degree_rules: "q"'),
        ("rule_courses", "rule_id,course_id,tag\nr,a,\nr,,", "no course_id or subject or tag"),
        ("prerequisites", "course_id,test_id,min_score\na,ACT,20\nb,ACT,high", 'not a number: "high"'),
        ("offerings", MEETINGS + "b,T,MXF,0900,0950", 'not days such as MWF, TR or Mo We: "MXF"'),
        ("offerings", MEETINGS + "b,T,MWF,25:00,", "not a time"),
    ],
)
def test_a_bad_rule_stops_the_run_with_its_line(export, table, text, cause):
    message = str(export.write(**BASE | {table: text}).refusal(checks={"max_set_aside": 1}))
    assert message.startswith(f"{table}.csv: 1 row") and cause in message and "at line 3" in message


@pytest.mark.parametrize(
    ("table", "text", "column"),
    [
        ("students", "student_id,load\ns,FT", "load"),
        ("students", "student_id,career\ns,UGRD\ns,GRAD", "career"),
        ("students", "student_id,graduates_on\ns,03/04/2027", "graduates_on"),
        ("students", "student_id,campus,Campus\ns,a,b", "campus"),
        ("enrollments", "student_id,course_id,section_id\ns,a,1.23457E+11", "section_id"),
        ("terms", "term_id,start_date,end_date\nT,2026-08-25,2026-01-01", "end_date"),
        ("offerings", "course_id,term_id,days\na,T,30", "days"),
        ("prerequisites", "course_id,required_course_id,test_id,min_score\nb,a,17,C", "test_id"),
    ],
)
def test_an_older_column_with_a_newer_name_stops_nothing_until_it_is_mapped(export, table, text, column):
    export.write(**BASE | {table: text})
    assert export.rows(table, column) == [(None,)]
    assert any(column in finding.message.lower() for finding in export.extract().findings)
    assert column in str(export.refusal(tables={table: {"columns": {column: column}}})).lower()


def test_a_fault_of_one_degree_is_located_and_stops_nothing(export):
    export.write(**BASE | {"degree_rules": "major_id,rule_id,parent_rule_id\nm,r,\nm,a,nowhere\n"})
    export.write(rule_courses="rule_id,course_id\nr,gone\nr,a\na,b\n")
    found = export.extract()
    located = {(finding.table, finding.first_line): finding.message for finding in found.findings}
    assert "nowhere" in located["degree_rules", 3] and ("rule_courses", 2) in located
    assert found.rows["rule_courses"] == 3


def test_a_component_is_one_however_it_is_typed(export):
    export.write(**BASE, offerings="course_id,term_id,section_id,component\na,T,1,Lab\na,T,2,lab.\n")
    assert export.rows("offerings", "component") == [("Lab",), ("Lab",)]


def test_sections_with_no_instructor_yet(export):
    export.write(**BASE, course_instructors="course_id,instructor_id\na,i\nb,\nb,NULL\n")
    assert export.rows("course_instructors", "course_id", "instructor_id") == [("a", "i")]
