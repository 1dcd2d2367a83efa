"""Small sources whose rules, calendars and records are drawn at random, awkward ones included."""

from datetime import date, timedelta
from random import Random

from tests.checker.courses import reachable

COURSES = list("ABCDEFGH")
STUDENTS = [f"s{number}" for number in range(12)]
MAJORS = ["art", "law", "zoo"]
VALUES = {
    "major": MAJORS,
    "program": ["Day", "Evening"],
    "level": ["FR", "JR", "SR", "GR"],
    "career": ["UG", "UG", "Law"],
    "campus": ["Main", "North"],
    "min_credits": ["3", "7", "12"],
    "consent": [None],
}
FINISHED = [
    *(("completed", grade) for grade in ("A", "B", "B-", "C", "C-", "D", "D", "F", "84", "72", "59") * 2),
    *(("completed", grade) for grade in (None, "P", "NP", "W", "I", "AU")),
    *((status, grade) for status in (None, "registered", "in_progress") for grade in ("B", "F", "W", None)),
    *((status, None) for status in ("transferred", "withdrawn", "dropped", "waitlisted")),
]
RUNNING = [("in_progress", None)] * 20 + FINISHED[-22:]
BOOKED = [("registered", None)] * 20 + [("waitlisted", None)] * 3 + FINISHED[-22:]


def days(count):
    return timedelta(days=count)


class RandomSource:
    """`rows`, and a day on which to read them."""

    def __init__(self, seed):
        self.luck = luck = Random(seed)
        self.as_of = self.choose_day()
        self.exported_on = self.as_of + days(self.mostly(0, 45, 200))
        self.blocked = luck.sample(COURSES[1:], self.mostly(0, 1))
        self.terms = self.draw_terms()
        self.rows = {
            "terms": self.terms,
            "students": [self.student(student) for student in STUDENTS],
            "courses": [self.course(course) for course in COURSES],
            "majors": [{"major_id": major} for major in MAJORS],
            "enrollments": [row for student in STUDENTS for row in self.enrollments(student)],
            "major_preferences": self.some(6, self.preference, "student_id"),
            "offerings": self.offerings() if luck.random() < 0.6 else [],
            "prerequisites": self.some(9, self.prerequisite),
            "equivalences": self.some(2, self.equivalence, "course_id"),
            "antirequisites": self.some(2, self.antirequisite),
            "restrictions": self.some(5, self.restriction),
            "declarations": self.some(5, self.declaration),
            "test_scores": self.some(10, self.test_score),
            "overrides": self.some(12, self.override),
        }
        self.rows["prerequisites"] = [row for row in self.rows["prerequisites"] if not self.needs_itself(row)]

    def needs_itself(self, prerequisite):
        """No catalogue makes a course depend on its own equivalent, and no rule says what that means."""
        one = prerequisite["course_id"]
        other = prerequisite.get("required_course_id")
        equivalences = self.rows["equivalences"]
        return other in reachable(one, equivalences) or one in reachable(other, equivalences)

    def mostly(self, usual, *rare):
        return usual if self.luck.random() < 0.8 else self.luck.choice(rare)

    def some(self, most, draw, *key):
        """Up to `most` rows, which differ in the key or, without one, in anything."""
        rows = [draw() for _ in range(self.luck.randint(1 if key == ("student_id",) else 0, most))]
        return list({tuple(row[column] for column in key or row): row for row in rows}.values())

    def choose_day(self):
        """Any day of one year, and often one on which something begins or ends."""
        edges = [date(2026, 1, 15), date(2026, 5, 10), date(2026, 6, 1), date(2026, 8, 25), date(2026, 9, 1)]
        if self.luck.random() < 0.4:
            return self.luck.choice(edges) + days(self.luck.randint(-1, 1))
        return date(2026, 1, 1) + days(self.luck.randrange(365))

    def draw_terms(self):
        luck = self.luck
        has_ends = luck.random() < 0.6
        closes = luck.choice([None, -10, 7])
        seasons = [("spring", (1, 15), (5, 10), False), ("fall", (8, 25), (12, 15), False)]
        extras = [
            ("summer", (6, 1), (8, 5), True),
            ("half", (3, 10), (5, 10), True),
            ("year", (9, 1), (6, 15), True),
        ]
        seasons += luck.sample(extras, luck.randint(0, 3))
        terms = []
        for year in range(2023, 2028):
            for season, first, last, minor in seasons:
                start = date(year, *first)
                terms.append(
                    {
                        "term_id": f"{year}-{season}",
                        "start_date": start,
                        "end_date": date(year + (last < first), *last) if has_ends else None,
                        "registration_ends": start + days(closes) if closes else None,
                        "minor": minor,
                    }
                )
        return terms

    def student(self, student):
        about = {
            name: self.mostly(self.luck.choice(VALUES[name]), None) for name in ("program", "level", "campus")
        }
        return about | {
            "student_id": student,
            "active": self.mostly(True, None, None, False),
            "major_id": self.luck.choice([None, *MAJORS]),
            "career": self.mostly("UG", "ug", "Law", None),
            "graduates_on": self.mostly(None, *(self.as_of + days(n) for n in (-30, 30, 200, 400, 900))),
        }

    def course(self, course):
        return {
            "course_id": course,
            "active": True if course == "A" else self.mostly(True, None, None, False),
            "repeatable": self.mostly(None, False, True),
            "hours": self.mostly(3, 1, 4, None),
        }

    def enrollments(self, student):
        recent = [term for term in self.terms if abs(term["start_date"] - self.as_of) < days(300)]
        past = [term for term in self.terms if term["start_date"] < self.as_of]
        rows = {}
        for _ in range(self.luck.randint(0, 7)):
            term = self.luck.choice(self.luck.choice([recent, past]))
            age = (self.as_of - term["start_date"]).days
            status, grade = self.luck.choice(BOOKED if age < 0 else RUNNING if age < 110 else FINISHED)
            course = self.luck.choice(COURSES)
            rows[course, term["term_id"]] = {
                "student_id": student,
                "course_id": course,
                "term_id": None if status == "transferred" and self.luck.random() < 0.5 else term["term_id"],
                "status": status,
                "grade": grade,
                "credits": self.mostly(None, 2, 6),
            }
        return list(rows.values())

    def offerings(self):
        rows = []
        for term in self.terms:
            for course in COURSES[1:]:
                components = self.mostly([None], [], ["lecture", "lecture", "lab"], ["lecture", "lab", "lab"])
                for section, component in enumerate(components):
                    seats = self.mostly(5, 0, 0, None)
                    cells = {"section_id": str(section), "component": component, "seats_left": seats}
                    rows.append({"course_id": course, "term_id": term["term_id"]} | cells)
            rows.append({"course_id": "A", "term_id": term["term_id"]})
        return rows

    def prerequisite(self):
        luck = self.luck
        earlier, later = sorted(luck.sample(COURSES, 2))
        row = {"course_id": later, "group": luck.choice([None, "g", "g"])}
        kind = luck.random()
        if kind < 0.12:
            return row | {"test_id": luck.choice(["T1", "T2"]), "min_score": 70}
        if kind < 0.22:  # Co-requisites may point either way.
            return row | {"course_id": earlier, "required_course_id": later, "concurrent": True}
        min_grade = luck.choice([None, None, "C", "B", "80"])
        return row | {"required_course_id": earlier, "min_grade": min_grade, "concurrent": kind < 0.35}

    def equivalence(self):
        one, other = self.luck.sample(COURSES, 2)
        return {
            "course_id": one,
            "same_as_course_id": other,
            "one_way": self.luck.choice([None, False, True]),
        }

    def antirequisite(self):
        one, other = self.luck.sample(COURSES, 2)
        return {"course_id": one, "barred_by_course_id": other}

    def restriction(self):
        attribute = self.luck.choice(list(VALUES))
        return {
            "course_id": self.luck.choice(COURSES[-4:]),
            "attribute": attribute,
            "value": self.luck.choice(VALUES[attribute]),
            "exclude": attribute != "consent" and self.mostly(None, True, True, False),
        }

    def preference(self):
        return {"student_id": self.luck.choice(STUDENTS), "major_id": self.luck.choice(MAJORS), "rank": 1}

    def declaration(self):
        return {"student_id": self.luck.choice(STUDENTS), "major_id": self.luck.choice(MAJORS)}

    def test_score(self):
        test = self.luck.choice(["T1", "T2"])
        return {
            "student_id": self.luck.choice(STUDENTS),
            "test_id": test,
            "score": self.luck.choice([69, 70, 90]),
        }

    def override(self):
        target = self.mostly(None, "course", "major")
        return {
            "student_id": self.luck.choice(STUDENTS),
            "item_id": self.luck.choice(MAJORS if target == "major" else COURSES),
            "action": self.luck.choice(["allow", "deny", "pin"]),
            "target": target,
            "until": self.mostly(None, *(self.as_of + days(n) for n in (-1, 0, 1))),
        }
