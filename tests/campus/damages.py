"""The ways in which an export goes wrong. Each takes one table's rows, and returns what is left of them."""

from collections import Counter


def lose_a_term(rows, luck):
    large_terms = Counter(row["term_id"] for row in rows).most_common(4)
    term, _ = luck.choice(large_terms)
    return [row for row in rows if row["term_id"] != term]


def cut_short(rows, luck):
    return rows[: int(len(rows) * luck.uniform(0.4, 0.7))]


def lose_the_last_rows(rows, luck):
    return rows[: int(len(rows) * 0.9)]


def lose_rows_here_and_there(rows, luck):
    return [row for row in rows if luck.random() > 0.05]


def lose_the_bookings(rows, luck):
    return [row for row in rows if row["status"] != "registered"]


def blank(rows, luck, column):
    return [row | {column: None} for row in rows]


def lose_the_file(rows, luck):
    return []


def shuffle_ids(rows, luck):
    """As when one column of a spreadsheet is sorted without the others."""
    ids = sorted({row["student_id"] for row in rows})
    swapped = dict(zip(ids, luck.sample(ids, len(ids)), strict=True))
    return [row | {"student_id": swapped[row["student_id"]]} for row in rows]


def load_twice(rows, luck):
    return rows * 2


RULES = ["prerequisites", "restrictions", "antirequisites", "equivalences", "degree_rules", "rule_courses"]
ABOUT_STUDENTS = ["students", "overrides", "declarations", "test_scores"]
COLUMNS = {
    "students": ["opt_out", "active", "graduates_on", "major_id", "campus", "load"],
    "enrollments": ["grade", "status", "term_id"],
    "prerequisites": ["min_grade", "group", "concurrent"],
    "offerings": ["seats_left", "days"],
    "equivalences": ["one_way"],
    "degree_rules": ["need", "min_grade", "shares"],
    "courses": ["subject"],
}
# A function, a table, and perhaps a column.
DAMAGES = [
    (lose_a_term, "enrollments"),
    (lose_rows_here_and_there, "enrollments"),
    (lose_the_bookings, "enrollments"),
    *((lose_the_last_rows, table) for table in ["enrollments", "offerings"]),
    *((cut_short, table) for table in ["enrollments", "offerings", "prerequisites", "students", "overrides"]),
    *((lose_the_file, table) for table in ["terms", "offerings", *RULES, *ABOUT_STUDENTS]),
    *((blank, table, column) for table, columns in COLUMNS.items() for column in columns),
    *((shuffle_ids, table) for table in ["enrollments", "students"]),
    *((load_twice, table) for table in ["enrollments", "offerings"]),
]


def damaged(rows, damage, luck):
    """All the tables, as a faulty export would have them."""
    spoil, table, *column = damage
    spoiled = rows | {table: spoil(rows[table], luck, *column)}
    return {name: part for name, part in spoiled.items() if part}
