"""The default grade scale."""

PASS_MARK = 60
MARKS = {"A+": 98, "A": 95, "A-": 91, "B+": 88, "B": 85, "B-": 81, "C+": 78, "C": 75, "C-": 71}
MARKS |= {"D+": 68, "D": 65, "D-": 61, "F": 0}
MINIMUMS = {"A+": 97, "A": 93, "A-": 90, "B+": 87, "B": 83, "B-": 80, "C+": 77, "C": 73, "C-": 70}
MINIMUMS |= {"D+": 67, "D": 63, "D-": 60}
WORDS = {"P": "pass", "S": "pass", "CR": "pass", "NP": "fail", "U": "fail", "NC": "fail"}
WORDS |= {"W": "withdrawn", "I": "pending", "IP": "pending", "AU": "audit"}


def mark_of(grade):
    """Out of 100, or None for a grade that has no mark."""
    if grade is None or grade in WORDS:
        return None
    return float(MARKS.get(grade, grade))


def meaning_of(grade):
    """One of pass, fail, withdrawn, pending and audit, or None for no grade."""
    if grade is None or grade in WORDS:
        return WORDS.get(grade)
    return "pass" if mark_of(grade) >= PASS_MARK else "fail"


def meets(mark, min_grade):
    """Whether a pass with this mark is good enough."""
    if mark is None or min_grade is None or min_grade in WORDS:
        return True
    return mark >= float(MINIMUMS.get(min_grade, min_grade))
