"""Lists as a whole, and the columns that say what each row depends on."""

from tests.checker.source import by_student


def list_faults(source, published, target, top_n):
    lists = by_student(published)
    faults = [(student, "is owed no list") for student in sorted(lists.keys() - source.owed)]
    for student in sorted(source.owed):
        faults += [
            (student, fault) for fault in faults_of_list(source, student, lists[student], target, top_n)
        ]
    return faults


def is_same(source, target, one, other):
    """Whether two items are one and the same, or cross-listed twins."""
    if target != "course":
        return one == other
    return other in source.rules.twins[one]


def faults_of_list(source, student, rows, target, top_n):
    eligible = source.eligible(student, target)
    items = [row[f"{target}_id"] for row in rows]
    barred = [item for item in items if item not in eligible]
    if barred:
        yield f"may not take {barred}"
        return

    if [row["rank"] for row in rows] != list(range(1, len(rows) + 1)) or len(rows) > top_n:
        yield "has the wrong ranks"
    order = [(-row["score"], item) for row, item in zip(rows, items, strict=True)]
    if order != sorted(order):
        yield "is not in order of score and ID"
    for place, item in enumerate(items):
        if any(is_same(source, target, item, earlier) for earlier in items[:place]):
            yield f"{item} overlaps an earlier row of {items}"

    left_out = {item for item in eligible if not any(is_same(source, target, item, other) for other in items)}
    if left_out and len(rows) < top_n:
        yield f"has only {items}, without {sorted(left_out)}"
    pins = source.overridden(student, "pin", target)
    is_pinned = [item in pins for item in items]
    if is_pinned != sorted(is_pinned, reverse=True) or (pins & left_out and not all(is_pinned)):
        yield f"has {items}, which does not begin with the pins {sorted(pins)}"

    for row, item in zip(rows, items, strict=True):
        if row["conditional"] != eligible[item]:
            yield f"{item}: conditional should be {eligible[item]}"
        if row["term_id"] != source.term:
            yield f"{item}: the term should be {source.term}"
        if row["title"] not in (source.items[target][item].get("title") or None, item):
            yield f"{item}: has the title {row['title']}"
        if row["chance"] is not None and not 0 <= row["chance"] <= 1:
            yield f"{item}: has the chance {row['chance']}"
        if target == "course":
            yield from (f"{item}: {fault}" for fault in faults_of_course(source, student, row, eligible))


def faults_of_course(source, student, row, eligible):
    course = row["course_id"]
    applicant = source.applicant(student)
    if row["credits"] != source.items["course"][course].get("hours"):
        yield f"has {row['credits']} credits"

    awaited = applicant.awaited(course, eligible) if row["conditional"] else {None}
    if row["waiting_on"] not in awaited:
        yield f"waits on {row['waiting_on']}, not on one of {awaited}"

    may_name, must_name = applicant.companions(course, eligible)
    if row["take_with"] not in may_name | (set() if must_name else {None}):
        yield f"is to be taken with {row['take_with']}, not with one of {may_name}"
