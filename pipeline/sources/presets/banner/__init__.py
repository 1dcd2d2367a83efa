"""Ellucian Banner Student, read from its own tables."""

from pipeline.sources.findings import Finding
from pipeline.sources.presets.banner import records
from pipeline.sources.presets.banner.catalogue import Catalogue
from pipeline.sources.presets.drafting import Draft
from pipeline.sources.presets.student_system import StudentSystem, Terms, local_grades, schemas_with
from pipeline.sources.readers.opening import Sources

REQUIRED = (
    *("sfrstcr", "stvrsts", "shrtckn", "shrtckg", "shrtrce", "sgbstdn", "stvstst", "stvmajr"),
    *("scbcrse", "stvcsta", "ssbsect", "stvssts", "stvterm"),
)


def fits(sources: Sources) -> bool:
    return bool(schemas_with(sources, "sfrstcr", "ssbsect"))


def tables(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    settings = sources.config.banner
    required = (*REQUIRED, "spriden") if settings.student_id == "spriden_id" else REQUIRED
    system = StudentSystem(sources, findings, "banner", settings.schema_name, required)
    terms = _terms(system)
    grades = _local_grades(system)
    catalogue = Catalogue(system, terms.coming.id)

    drafts = catalogue.tables() | records.tables(system, terms, catalogue.rules.named("test_id"))
    drafts["terms"] = {"rows": terms.rows()}
    drafts["enrollments"]["values"]["grade"] = grades
    if any(catalogue.rules.named("min_grade")):
        drafts["prerequisites"]["values"] = {"min_grade": grades}
    return drafts


def _terms(system: StudentSystem) -> Terms:
    """Without the two codes that stand for the beginning and the end of time."""
    query = f"""
        SELECT stvterm_code AS code, stvterm_start_date AS starts, stvterm_end_date AS ends,
               (SELECT COUNT(*) FROM {system.prefix}ssbsect
                WHERE ssbsect_term_code = stvterm_code) AS sections
        FROM {system.prefix}stvterm
        WHERE stvterm_code NOT IN ('000000', '999999')"""
    return Terms(system.rows(query), system.sources)


def _local_grades(system: StudentSystem) -> dict[str, str]:
    if not system.has("shrgrde", gives="meanings for local grades"):
        return {}
    query = f"""
        SELECT shrgrde_code AS code, shrgrde_quality_points AS points, shrgrde_passed_ind AS passed,
               shrgrde_gpa_ind AS counted, 'N' AS pending
        FROM {system.prefix}shrgrde g
        WHERE shrgrde_term_code_effective = (
            SELECT MAX(x.shrgrde_term_code_effective) FROM {system.prefix}shrgrde x
            WHERE x.shrgrde_code = g.shrgrde_code AND x.shrgrde_levl_code = g.shrgrde_levl_code)"""
    return local_grades(system.rows(query), system.sources.config.grades)
