"""PeopleSoft Campus Solutions, read from its own tables. It writes an empty text as one space."""

from pipeline.errors import BadInput
from pipeline.sources.findings import Finding
from pipeline.sources.presets.drafting import Draft
from pipeline.sources.presets.peoplesoft.catalogue import Catalogue
from pipeline.sources.presets.peoplesoft.records import Records
from pipeline.sources.presets.student_system import StudentSystem, Terms, literal, local_grades, schemas_with
from pipeline.sources.readers.opening import Sources

REQUIRED = (
    *("ps_stdnt_enrl", "ps_class_tbl", "ps_term_tbl", "ps_crse_catalog", "ps_crse_offer"),
    *("ps_acad_prog", "ps_acad_plan", "ps_acad_plan_tbl", "ps_stdnt_car_term", "ps_trns_crse_dtl"),
)


def fits(sources: Sources) -> bool:
    return bool(schemas_with(sources, "ps_stdnt_enrl", "ps_class_tbl"))


def tables(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    system = StudentSystem(sources, findings, "peoplesoft", sources.config.peoplesoft.schema_name, REQUIRED)
    institution = literal(_institution(system))
    terms = _terms(system, institution)
    records = Records(system, institution, terms)
    catalogue = Catalogue(system, institution, terms.coming)

    drafts = catalogue.tables(records.courses_taken()) | records.tables(catalogue.rules.named("test_id"))
    drafts["terms"] = {"rows": terms.rows()}
    drafts["enrollments"]["values"]["grade"] = _local_grades(system)
    return drafts


def _institution(system: StudentSystem) -> str:
    rows = system.rows(f"SELECT DISTINCT institution FROM {system.prefix}ps_class_tbl")
    found = sorted(row["institution"] for row in rows)
    chosen = system.sources.config.peoplesoft.institution
    if chosen and chosen in found:
        return chosen
    if chosen is None and len(found) == 1:
        return found[0]
    if not found:
        raise BadInput("ps_class_tbl has no classes. Check the source and peoplesoft.schema_name.")
    raise BadInput(f"Set peoplesoft.institution to one of those that have classes: {', '.join(found)}.")


def _terms(system: StudentSystem, institution: str) -> Terms:
    """Each career has its own dates for a term. The term runs from the first of them to the last."""
    query = f"""
        SELECT t.strm AS code, MIN(t.term_begin_dt) AS starts, MAX(t.term_end_dt) AS ends,
               (SELECT COUNT(*) FROM {system.prefix}ps_class_tbl c
                WHERE c.strm = t.strm AND c.institution = {institution}) AS sections
        FROM {system.prefix}ps_term_tbl t
        WHERE t.institution = {institution} AND t.strm NOT IN ('0000', '9999')
        GROUP BY t.strm"""
    return Terms(system.rows(query), system.sources)


def _local_grades(system: StudentSystem) -> dict[str, str]:
    if not system.has("ps_grade_tbl", gives="meanings for local grades"):
        return {}
    query = f"""
        SELECT crse_grade_input AS code, grade_points AS points, earn_credit AS passed,
               include_in_gpa AS counted, in_progress_grd AS pending
        FROM {system.prefix}ps_grade_tbl g
        WHERE effdt = (
            SELECT MAX(x.effdt) FROM {system.prefix}ps_grade_tbl x
            WHERE x.setid = g.setid AND x.grading_scheme = g.grading_scheme
              AND x.crse_grade_input = g.crse_grade_input)"""
    return local_grades(system.rows(query), system.sources.config.grades)
