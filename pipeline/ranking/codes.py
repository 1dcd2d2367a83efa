"""The closed lists of reason codes, each with its meaning."""

REASONS = {
    "taken_after": "At least ten other students took this after `because_of`.",
    "taken_together": "At least ten other students chose both this and `because_of`.",
    "same_instructor": "It shares an instructor with `because_of`.",
    "same_subject": "It shares a subject, or an activity category, with `because_of`.",
    "same_department": "It shares a department with `because_of`.",
    "similar_content": "It shares a tag, a required course or much of its wording with `because_of`.",
    "counts_toward_major": "It counts toward the student's declared major, `because_of`.",
    "related_choice": "At least ten other students chose both this and `because_of`, of another target.",
    "retake": "The student failed or withdrew from it and may take it again.",
    "popular_in_program": "At least ten other students of the student's programme chose it.",
    "popular": "At least ten other students chose it.",
    "available": "It is open to the student, and nothing more specific can be said.",
}

SHORT_REASONS = {
    "nothing_eligible": "Every other item is in the student's record, closed, or lacks a prerequisite.",
}
