"""The closed lists of reason codes, each with its meaning."""

# Stored models hold positions in this list, so a new code goes at its end.
REASONS = {
    "taken_after": "At least ten other students took this after `because_of`.",
    "taken_together": "At least ten other students chose both this and `because_of`.",
    "same_instructor": "It shares an instructor with `because_of`.",
    "same_subject": "It shares a subject, or an activity category, with `because_of`.",
    "same_department": "It shares a department with `because_of`.",
    "similar_content": "It shares a tag, a required course or much of its wording with `because_of`.",
    "counts_toward_major": "It counts toward `because_of`, a major or minor that the student declared.",
    "related_choice": "At least ten other students chose both this and `because_of`, of another target.",
    "retake": "The student took it without passing, or passed too low for a course that follows.",
    "popular_in_program": "At least ten other students of the student's programme chose it.",
    "popular": "At least ten other students chose it.",
    "available": "It is open to the student, and nothing more specific can be said.",
    "pinned": "An adviser pinned it for the student.",
    "critical": "Putting it off would delay the student's degree.",
}

SHORT_REASONS = {
    "nothing_eligible": "Every other item is taken, closed, barred by a rule, or a listed course's twin.",
    "not_applicable": "Majors are not suggested to a student who is about to finish, or in another career.",
    "holdout": "The student is in a trial's holdout arm, and their lists are withheld.",
}
