"""What a grade means: a mark out of 100, an outcome, or both. A higher mark is always the better one."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.config import Config

Outcome = Literal["pass", "fail", "withdrawn", "pending", "audit"]


class Letter(NamedTuple):
    points: float
    lowest: float
    """The lowest percentage that earns the letter."""
    mark: float
    """The percentage that the letter stands for."""


class Meaning(NamedTuple):
    mark: float
    """NaN for a grade that has none."""
    outcome: Outcome


LETTERS = {
    "F": Letter(points=0.0, lowest=0, mark=0),
    "D-": Letter(points=0.7, lowest=60, mark=61),
    "D": Letter(points=1.0, lowest=63, mark=65),
    "D+": Letter(points=1.3, lowest=67, mark=68),
    "C-": Letter(points=1.7, lowest=70, mark=71),
    "C": Letter(points=2.0, lowest=73, mark=75),
    "C+": Letter(points=2.3, lowest=77, mark=78),
    "B-": Letter(points=2.7, lowest=80, mark=81),
    "B": Letter(points=3.0, lowest=83, mark=85),
    "B+": Letter(points=3.3, lowest=87, mark=88),
    "A-": Letter(points=3.7, lowest=90, mark=91),
    "A": Letter(points=4.0, lowest=93, mark=95),
    "A+": Letter(points=4.3, lowest=97, mark=98),
}
WITHOUT_A_MARK: dict[str, Outcome] = {
    "P": "pass",
    "S": "pass",
    "CR": "pass",
    "NP": "fail",
    "U": "fail",
    "NC": "fail",
    "W": "withdrawn",
    "I": "pending",
    "IP": "pending",
    "AU": "audit",
}
STANDARD_SCALE = frozenset([*LETTERS, *WITHOUT_A_MARK])
USUAL_PASS_PERCENT = 60
USUAL_PASS_POINTS = 0.65
"""Just under a D-, which some write as 0.67 and some as 0.7."""


class Grades(Config):
    scale: dict[str, float | Outcome] = Field(default_factory=dict)
    """Grades to add to the standard letters or to redefine: each a number on the numeric scale, or one of
    pass, fail, withdrawn, pending, audit."""
    maximum: float = Field(default=100, gt=0)
    """The best numeric grade, on a scale that starts at 0."""
    best: float | None = Field(default=None, ge=0)
    """The best numeric grade, on any scale. It may be below `worst`. By default `maximum`."""
    worst: float = Field(default=0, ge=0)
    """The worst numeric grade."""
    pass_mark: float | None = Field(default=None, ge=0)
    """The worst numeric grade that passes. By default 60 of 100, and 0.7 (D-) of grade points; any other
    scale needs it given."""
    most_fail: bool = False
    """Whether most grades really are fails. Otherwise that stops the run, as the sign of a wrong scale."""
    lapse_days: int = Field(default=240, ge=0, le=36_500)
    """The days after a term's end at which an incomplete, or a row that never got its grade, lapses."""

    @model_validator(mode="after")
    def _is_one_scale(self) -> Self:
        if self._top == self.worst:
            raise ValueError("grades.best and grades.worst must differ.")
        if self.best is not None and self.maximum not in (100, max(self.best, self.worst)):
            raise ValueError("Give grades.best and grades.worst, and leave grades.maximum out.")
        if self.pass_mark is None and not (self._in_percent or self._in_points):
            raise ValueError(f"Give grades.pass_mark too: no pass mark is usual on {self.description}.")
        if self.pass_mark is not None and not self._is_on_scale(self.pass_mark):
            raise ValueError(f"grades.pass_mark is not on {self.description}.")
        for grade, number in self.scale.items():
            if not isinstance(number, str) and not self._is_on_scale(number):
                raise ValueError(f"grades.scale gives {grade} a number that is not on {self.description}.")
        return self

    @property
    def description(self) -> str:
        return f"a scale from {self.worst:g} (worst) to {self._top:g} (best)"

    @property
    def remedy(self) -> str:
        """What to do about a grade that `read` does not know."""
        for_numbers = "or, for a number, set grades.maximum (or grades.best and grades.worst)."
        if self._has_us_letters:
            return f"Add it under grades.scale {for_numbers}"
        return (
            f"Letters cannot have their US meanings on {self.description} that passes at {self._pass:g}. "
            f"Say what each means under grades.scale {for_numbers}"
        )

    def read(self, grade: str) -> Meaning | None:
        """What a grade means; None for an unknown one."""
        name = _spelling(grade)
        own = self._own_grades.get(name)
        if isinstance(own, str):
            return Meaning(math.nan, own)
        if own is not None:
            return self._read_number(own)
        if name in WITHOUT_A_MARK:
            return Meaning(math.nan, WITHOUT_A_MARK[name])
        if name in LETTERS:
            return self._read_letter(name)
        try:
            return self._read_number(float(name))
        except ValueError:
            return None

    def minimum(self, grade: str | None) -> float:
        """The mark that a `min_grade` asks for. It is 0 where any pass will do."""
        meaning = self.read(grade) if grade else None
        if grade is None or meaning is None or math.isnan(meaning.mark):
            return 0
        name = _spelling(grade)
        if self._in_percent and name in LETTERS and name not in self._own_grades:
            return LETTERS[name].lowest
        return meaning.mark

    def _read_letter(self, name: str) -> Meaning | None:
        if name == "F":
            return Meaning(0, "fail")
        if not self._has_us_letters:
            return None
        letter = LETTERS[name]
        number = letter.points if self._in_points else letter.mark
        return Meaning(letter.mark, self._outcome(number))

    def _read_number(self, number: float) -> Meaning | None:
        if not self._is_on_scale(number):
            return None
        if self._in_points:
            # 3.0 is a B, so it has a B's mark.
            points = [letter.points for letter in LETTERS.values()]
            marks = [letter.mark for letter in LETTERS.values()]
            mark = float(np.interp(round(number, 1), points, marks))
        else:
            mark = 100 * abs(number - self.worst) / abs(self._top - self.worst)
        return Meaning(mark, self._outcome(number))

    def _outcome(self, number: float) -> Outcome:
        passes = number >= self._pass if self._top > self.worst else number <= self._pass
        return "pass" if passes else "fail"

    def _is_on_scale(self, number: float) -> bool:
        return min(self._top, self.worst) <= number <= max(self._top, self.worst)

    @property
    def _own_grades(self) -> dict[str, float | Outcome]:
        return {_spelling(grade): meaning for grade, meaning in self.scale.items()}

    @property
    def _top(self) -> float:
        return self.maximum if self.best is None else self.best

    @property
    def _pass(self) -> float:
        if self.pass_mark is not None:
            return self.pass_mark
        return USUAL_PASS_POINTS if self._in_points else USUAL_PASS_PERCENT

    @property
    def _in_percent(self) -> bool:
        return self.worst == 0 and self._top == 100

    @property
    def _in_points(self) -> bool:
        return self.worst == 0 and 4 <= self._top < 4.5

    @property
    def _has_us_letters(self) -> bool:
        """Where 40 or 50 of 100 passes, a B is not 85."""
        return self._in_points or (self._in_percent and self._pass >= USUAL_PASS_PERCENT)


def _spelling(grade: str) -> str:
    return grade.strip().upper()
