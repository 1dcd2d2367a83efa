"""What a mapping leaves out, and what that costs."""

from collections.abc import Mapping, Set

# Each is said unless the mapping has one of the tables or columns beside it.
_COSTS = (
    (("enrollments.grade",), "No grades: a course that was failed counts as passed."),
    (("enrollments.grade", "enrollments.status"), "No withdrawals: a course that was left counts as taken."),
    (
        ("terms", "enrollments.enrolled_at", "enrollments.sequence"),
        "No order in time: the models cannot learn which course follows which.",
    ),
    (("terms",), "No term dates: lists are for no particular term, and past students may get them too."),
    (
        ("students",),
        "No students: nobody can be marked as inactive, and entrants with no courses get no list.",
    ),
    (("students.opt_out",), "No students.opt_out: students who declined are learned from, and get lists."),
    (("courses",), "No catalogue: lists have no titles, and hold only courses that someone has taken."),
    (("offerings",), "No offerings: lists may hold courses that do not run, and there are no schedules."),
    (("offerings.seats_left",), "No seats: lists may hold courses that are full."),
    (("prerequisites",), "No prerequisites: lists may hold courses that students cannot take."),
    (("restrictions",), "No restrictions: lists may hold courses that are kept for other majors or levels."),
    (
        ("equivalences", "antirequisites"),
        "No equivalences or antirequisites: a student may be offered a course that they took under "
        "another number.",
    ),
    (("degree_rules", "requirements"), "No degree rules: lists do not favour what a degree still needs."),
)


def gaps(mapped: Mapping[str, Set[str]]) -> list[str]:
    """A sentence for each gap, given the columns that each mapped table has."""
    if "enrollments" not in mapped:
        return ["No enrollments: no courses are recommended."]
    given = {*mapped} | {f"{table}.{column}" for table, columns in mapped.items() for column in columns}
    return [cost for remedies, cost in _COSTS if given.isdisjoint(remedies)]
