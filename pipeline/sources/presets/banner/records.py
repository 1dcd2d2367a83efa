"""Banner's students, their records and the sections, each as a query."""

from datetime import timedelta

from pipeline.sources.presets.drafting import Draft, Row
from pipeline.sources.presets.student_system import StudentSystem, Terms, literal

ABSENCE = timedelta(days=730)
"""Banner leaves a student active until someone says otherwise, which for most who leave nobody does."""
FIELDS_OF_STUDY = (
    *("majr_code_1", "majr_code_1_2", "majr_code_2", "majr_code_2_2"),
    *("majr_code_minr_1", "majr_code_minr_1_2", "majr_code_minr_2", "majr_code_minr_2_2"),
)
_COURSE = ["subj", "numb"]


def tables(system: StudentSystem, terms: Terms, tests: set[str]) -> dict[str, Draft]:
    """`tests` are those that some prerequisite asks for. No other score is stored."""
    learners = _learners(system, terms)
    personal = {
        "students": _students(system, terms, learners),
        "declarations": _declarations(system, learners),
        "enrollments": _enrollments(system, terms),
    }
    if tests and system.has("sortest", gives="test scores"):
        personal["test_scores"] = _test_scores(system, tests)
    for draft in personal.values():
        _identify_students(system, draft)
    drafts = personal | {"majors": _majors(system, learners), "offerings": _offerings(system)}
    if system.has("sirasgn", gives="instructors"):
        drafts["course_instructors"] = _instructors(system)
    return drafts


def _identify_students(system: StudentSystem, draft: Draft) -> None:
    draft["columns"]["student_id"] = "pidm"
    if system.sources.config.banner.student_id == "spriden_id":
        query = (
            f"SELECT spriden_pidm, spriden_id FROM {system.prefix}spriden WHERE spriden_change_ind IS NULL"
        )
        draft.setdefault("lookups", {})["spriden"] = {"query": query, "match": "pidm", "key": "spriden_pidm"}
        draft["columns"]["student_id"] = "spriden.spriden_id"


def _learners(system: StudentSystem, terms: Terms) -> str:
    """Each student's record for the coming term, or else their first, and whether they are active."""
    prefix = system.prefix
    coming = literal(terms.coming.id)
    recent = [term for term in terms.all if term.start >= terms.coming.start - ABSENCE]
    since = literal(recent[0].id)
    registers = f"SELECT 1 FROM {prefix}sfrstcr WHERE sfrstcr_pidm = s.sgbstdn_pidm AND sfrstcr_term_code"
    not_graduated = "1 = 1"
    if system.has("shrdgmr", "stvdegs", gives="awarded degrees to tell graduates by"):
        not_graduated = f"""NOT EXISTS (
            SELECT 1 FROM {prefix}shrdgmr JOIN {prefix}stvdegs ON stvdegs_code = shrdgmr_degs_code
            WHERE shrdgmr_pidm = s.sgbstdn_pidm AND stvdegs_award_status_ind = 'A'
              AND shrdgmr_levl_code = s.sgbstdn_levl_code
              AND shrdgmr_term_code_grad >= s.sgbstdn_term_code_eff
              AND NOT EXISTS ({registers} > shrdgmr_term_code_grad))"""
    columns = ("pidm", "levl_code", "camp_code", "program_1", "exp_grad_date", "term_code_ctlg_1")
    return f"""
        SELECT {", ".join(f"s.sgbstdn_{column} AS {column}" for column in (*columns, *FIELDS_OF_STUDY))},
               CASE WHEN stvstst_reg_ind = 'Y' AND s.sgbstdn_term_code_eff <= {coming} AND {not_graduated}
                     AND (s.sgbstdn_term_code_eff >= {since} OR EXISTS ({registers} >= {since}))
                    THEN 'Y' ELSE 'N' END AS active
        FROM {prefix}sgbstdn s
        LEFT JOIN {prefix}stvstst ON stvstst_code = s.sgbstdn_stst_code
        WHERE s.sgbstdn_term_code_eff = (
            SELECT COALESCE(
                MAX(CASE WHEN x.sgbstdn_term_code_eff <= {coming} THEN x.sgbstdn_term_code_eff END),
                MIN(x.sgbstdn_term_code_eff))
            FROM {prefix}sgbstdn x WHERE x.sgbstdn_pidm = s.sgbstdn_pidm)"""


def _students(system: StudentSystem, terms: Terms, learners: str) -> Draft:
    prefix = system.prefix
    standing = "NULL AS gpa, NULL AS class_code"
    totals = ""
    if system.has("shrlgpa", "sgrclsr", gives="GPAs or class levels"):
        # Banner works a student's class out from the hours that they have earned.
        standing = f"""CASE WHEN shrlgpa_gpa_hours > 0 THEN shrlgpa_gpa END AS gpa,
            (SELECT MIN(sgrclsr_clas_code) FROM {prefix}sgrclsr WHERE sgrclsr_levl_code = l.levl_code
             AND COALESCE(shrlgpa_hours_earned, 0) BETWEEN sgrclsr_from_hours AND sgrclsr_to_hours
            ) AS class_code"""
        totals = f"""LEFT JOIN {prefix}shrlgpa
            ON shrlgpa_pidm = l.pidm AND shrlgpa_levl_code = l.levl_code AND shrlgpa_gpa_type_ind = 'O'"""
    # An expected graduation that has passed, without a degree, was only a forecast.
    query = f"""
        SELECT l.pidm, l.active, l.levl_code AS career, l.camp_code AS campus, l.program_1 AS program,
               l.majr_code_1 AS major_id, l.term_code_ctlg_1 AS catalog_term, {standing},
               CASE WHEN l.exp_grad_date >= {system.day(terms.as_of)} THEN l.exp_grad_date END AS graduates_on
        FROM ({learners}) l {totals}"""
    return {
        "query": query,
        "lookups": {"catalog": terms.lookup("catalog_term")},
        "columns": {"level": "class_code", "catalog_year": "catalog.year"},
        "values": {"major_id": dict.fromkeys(system.sources.config.banner.undeclared_majors)},
    }


def _declarations(system: StudentSystem, learners: str) -> Draft:
    held = ", ".join(f"l.{column}" for column in FIELDS_OF_STUDY)
    query = f"""
        SELECT l.pidm, stvmajr_code AS major_id
        FROM ({learners}) l JOIN {system.prefix}stvmajr ON stvmajr_code IN ({held})"""
    undeclared = system.sources.config.banner.undeclared_majors
    return {"query": query, "columns": {}, "where_not": {"major_id": undeclared}}


def _majors(system: StudentSystem, learners: str) -> Draft:
    """STVMAJR keeps retired majors unmarked, so only those that an active student holds are suggested."""
    query = f"""
        SELECT stvmajr_code AS major_id, stvmajr_desc AS title,
               CASE WHEN stvmajr_valid_major_ind = 'Y' AND held.code IS NOT NULL
                    THEN 'Y' ELSE 'N' END AS active
        FROM {system.prefix}stvmajr
        LEFT JOIN (SELECT DISTINCT l.majr_code_1 AS code FROM ({learners}) l WHERE l.active = 'Y') held
          ON held.code = stvmajr_code"""
    return {"query": query, "where_not": {"major_id": system.sources.config.banner.undeclared_majors}}


def _enrollments(system: StudentSystem, terms: Terms) -> Draft:
    """Academic history with its latest grade, registrations that are not in it yet, and transfer credit."""
    prefix = system.prefix
    query = f"""
        SELECT shrtckn_pidm AS pidm, shrtckn_subj_code AS subj, shrtckn_crse_numb AS numb,
               shrtckn_term_code AS term, 'completed' AS status, g.shrtckg_grde_code_final AS grade,
               g.shrtckg_credit_hours AS credits, shrtckn_crn AS section_id
        FROM {prefix}shrtckn
        JOIN {prefix}shrtckg g ON g.shrtckg_pidm = shrtckn_pidm
          AND g.shrtckg_term_code = shrtckn_term_code AND g.shrtckg_tckn_seq_no = shrtckn_seq_no
        WHERE g.shrtckg_seq_no = (
            SELECT MAX(x.shrtckg_seq_no) FROM {prefix}shrtckg x
            WHERE x.shrtckg_pidm = g.shrtckg_pidm AND x.shrtckg_term_code = g.shrtckg_term_code
              AND x.shrtckg_tckn_seq_no = g.shrtckg_tckn_seq_no)
        UNION ALL
        SELECT sfrstcr_pidm, ssbsect_subj_code, ssbsect_crse_numb, sfrstcr_term_code, sfrstcr_rsts_code,
               sfrstcr_grde_code, sfrstcr_credit_hr, sfrstcr_crn
        FROM {prefix}sfrstcr
        JOIN {prefix}ssbsect ON ssbsect_term_code = sfrstcr_term_code AND ssbsect_crn = sfrstcr_crn
        WHERE COALESCE(sfrstcr_error_flag, 'N') <> 'F'
          AND NOT EXISTS (
            SELECT 1 FROM {prefix}shrtckn
            WHERE shrtckn_pidm = sfrstcr_pidm AND shrtckn_term_code = sfrstcr_term_code
              AND shrtckn_crn = sfrstcr_crn)
        UNION ALL
        SELECT shrtrce_pidm, shrtrce_subj_code, shrtrce_crse_numb, shrtrce_term_code_eff, 'transferred',
               shrtrce_grde_code, shrtrce_credit_hours, NULL
        FROM {prefix}shrtrce"""
    codes = system.rows(f"""
        SELECT stvrsts_code AS code, stvrsts_wait_ind AS waiting, stvrsts_withdraw_ind AS withdrawn,
               stvrsts_incl_sect_enrl AS seated
        FROM {prefix}stvrsts""")
    return {
        "query": query,
        "lookups": {"terms": terms.lookup("term")},
        "columns": {"course_id": _COURSE, "term_id": "terms.id"},
        "values": {"status": {row["code"]: _status(row) for row in codes}},
    }


def _status(code: Row) -> str:
    """What a local registration code means, by its flags in STVRSTS."""
    if code["waiting"] == "Y":
        return "waitlisted"
    if code["withdrawn"] == "Y":
        return "withdrawn"
    return "registered" if code["seated"] == "Y" else "dropped"


def _test_scores(system: StudentSystem, tests: set[str]) -> Draft:
    query = f"""
        SELECT sortest_pidm AS pidm, sortest_tesc_code AS test_id, sortest_test_score AS score
        FROM {system.prefix}sortest
        WHERE sortest_pidm IN (SELECT sgbstdn_pidm FROM {system.prefix}sgbstdn)"""
    return {"query": query, "columns": {}, "where": {"test_id": sorted(tests)}}


def _offerings(system: StudentSystem) -> Draft:
    prefix = system.prefix
    seats = "ssbsect_seats_avail"
    joins = ""
    if system.has("ssrxlst", "ssbxlst", gives="limits on the seats that cross-listed sections share"):
        seats = f"CASE WHEN ssbxlst_seats_avail < {seats} THEN ssbxlst_seats_avail ELSE {seats} END"
        joins += f"""
            LEFT JOIN {prefix}ssrxlst ON ssrxlst_term_code = ssbsect_term_code AND ssrxlst_crn = ssbsect_crn
            LEFT JOIN {prefix}ssbxlst
              ON ssbxlst_term_code = ssrxlst_term_code AND ssbxlst_xlst_group = ssrxlst_xlst_group"""
    meeting = ""
    if system.has("ssrmeet", gives="meeting times"):
        names = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
        days = system.days_of_week(f"ssrmeet_{name}_day IS NOT NULL" for name in names)
        meeting = f", {days} AS days, ssrmeet_begin_time AS start_time, ssrmeet_end_time AS end_time"
        # A meeting on one date alone, such as an exam, is no part of the weekly timetable.
        joins += f"""
            LEFT JOIN {prefix}ssrmeet ON ssrmeet_term_code = ssbsect_term_code AND ssrmeet_crn = ssbsect_crn
              AND ssrmeet_start_date < ssrmeet_end_date"""
    # Schedule types such as lecture and online are alternatives. Only a linked lab or the like is needed too.
    query = f"""
        SELECT ssbsect_subj_code AS subj, ssbsect_crse_numb AS numb, ssbsect_term_code AS term_id,
               ssbsect_crn AS section_id, {seats} AS seats_left,
               CASE WHEN ssbsect_link_ident IS NOT NULL
                     AND (ssbsect_gradable_ind = 'N' OR ssbsect_credit_hrs = 0)
                    THEN ssbsect_schd_code ELSE 'main' END AS component {meeting}
        FROM {prefix}ssbsect
        JOIN {prefix}stvssts ON stvssts_code = ssbsect_ssts_code {joins}
        WHERE stvssts_reg_ind = 'Y'"""
    return {"query": query, "columns": {"course_id": _COURSE, "seats_left": "seats_left"}}


def _instructors(system: StudentSystem) -> Draft:
    query = f"""
        SELECT DISTINCT ssbsect_subj_code AS subj, ssbsect_crse_numb AS numb, sirasgn_pidm AS instructor_id
        FROM {system.prefix}sirasgn
        JOIN {system.prefix}ssbsect ON ssbsect_term_code = sirasgn_term_code AND ssbsect_crn = sirasgn_crn"""
    return {"query": query, "columns": {"course_id": _COURSE}}
