"""Names that student systems commonly use.

The likeliest comes first. `a+b` is a key in two columns.
"""


def _lists(**names: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(others.split()) for name, others in names.items()}


TABLES = _lists(
    enrollments="enrolments enrollment enrolment transcript registration sfrstcr stdnt_enrl"
    " course_history interactions ratings",
    participations="participation membership members",
    major_preferences="major_preference preferences choices",
    students="student learners sgbstdn users",
    courses="course catalog catalogue modules scbcrse crse_catalog items",
    course_instructors="instructor teaching",
    activities="activity clubs",
    majors="major stvmajr",
    terms="term semesters stvterm term_tbl",
    offerings="offering sections schedule ssbsect class_tbl",
    prerequisites="prerequisite prereq",
    equivalences="equivalent crosslist",
    requirements="requirement",
    antirequisites="antirequisite antireq",
    test_scores="test_score placement",
)
COLUMNS = _lists(
    student_id="student id_student student_number student_no stu_id emplid pidm sfrstcr_pidm sgbstdn_pidm"
    " learner_id user_id person_id mcid sid user",
    course_id="course_code crse_id subject+catalog_nbr subj_code+crse_numb"
    " scbcrse_subj_code+scbcrse_crse_numb"
    " ssbsect_subj_code+ssbsect_crse_numb subject+course_number subject+number"
    " abbrev+number module_code code_module course module item_id item",
    term_id="term term_code strm semester sfrstcr_term_code ssbsect_term_code stvterm_code code_presentation"
    " term_course",
    enrolled_at="enrolled enrolled_on enrollment_date enrolment_date registration_date enrl_add_dt timestamp",
    status="enrollment_status enrolment_status registration_status stdnt_enrl_status sfrstcr_rsts_code",
    grade="final_grade letter_grade crse_grade_off sfrstcr_grde_code mark final_mark final_result result"
    " outcome",
    section_id="crn class_nbr section",
    credits="credit_hours hours_course units hours",
    activity_id="activity activity_code club club_id club_code organization_id",
    joined_at="joined joined_on join_date",
    major_id="major major_code acad_plan stvmajr_code sgbstdn_majr_code_1",
    rank="choice preference priority",
    active="is_active enabled",
    opt_out="opted_out do_not_profile",
    program="programme program_code degree acad_prog",
    level="class_level year_of_study acad_level course_level",
    gpa="cum_gpa cumulative_gpa",
    monthly_spend="monthly_spending",
    title="name course_title course_name descr scbcrse_title course",
    description="long_description descrlong",
    subject="subject_area discipline",
    department="dept dept_code acad_org school",
    hours="credits credit_hours units hours_course",
    instructor_id="instructor teacher teacher_id faculty_id",
    category="type",
    start_date="start starts begin_date term_begin_dt stvterm_start_date",
    end_date="end ends term_end_dt stvterm_end_date",
    seats_left="seats_available open_seats ssbsect_seats_avail",
    required_course_id="prerequisite prerequisite_id prereq requires",
    same_as_course_id="same_as equivalent",
    test_id="test test_code",
    min_grade="minimum_grade",
)
WITHDRAWAL_DATES = (
    *("date_unregistration", "withdrawal_date", "withdraw_date", "withdrawn_on", "withdrawn_at"),
    *("date_withdrawn", "drop_date", "dropped_on", "dropped_at", "enrl_drop_dt"),
)
WITHDRAWAL_FLAGS = ("withdrawn", "is_withdrawn", "withdrew", "dropped", "is_dropped")
INSTITUTIONS = ("institution", "institution_id")
GRADE_WORDS = {
    **dict.fromkeys(("pass", "passed", "distinction", "merit", "credit", "satisfactory"), "pass"),
    **dict.fromkeys(("fail", "failed", "unsatisfactory", "nocredit", "nopass"), "fail"),
    **dict.fromkeys(("withdrawn", "withdraw", "withdrew", "withdrawal", "wd"), "withdrawn"),
    **dict.fromkeys(("incomplete", "inc", "inprogress", "pending"), "pending"),
    **dict.fromkeys(("audit", "audited", "aud"), "audit"),
}
# Single letters are left to a person: W is waitlisted in one system and withdrawn in the next.
STATUS_CODES = {
    **dict.fromkeys(("complete", "finished", "graded"), "completed"),
    **dict.fromkeys(("enrolled", "current", "active"), "in_progress"),
    **dict.fromkeys(("withdraw", "withdrew", "withdrawal"), "withdrawn"),
    **dict.fromkeys(("drop", "cancelled", "canceled"), "dropped"),
    **dict.fromkeys(("waitlist", "waiting"), "waitlisted"),
    "transfer": "transferred",
}
