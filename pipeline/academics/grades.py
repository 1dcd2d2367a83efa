"""What a grade means: a mark out of 100, an outcome, or both."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.config import Config

Outcome = Literal["pass", "fail", "withdrawn", "pending", "audit"]

LETTERS = {"F": 0, "D-": 61, "D": 65, "D+": 68, "C-": 71, "C": 75, "C+": 78, "B-": 81, "B": 85, "B+": 88}
LETTERS |= {"A-": 91, "A": 95, "A+": 98}
POINTS = dict(zip((0, 0.7, 1, 1.3, 1.7, 2, 2.3, 2.7, 3, 3.3, 3.7, 4, 4.3), LETTERS.values(), strict=True))
"""The mark of the letter that each grade point stands for."""
STANDARD_SCALE: dict[str, float | Outcome] = {
    **LETTERS,
    **{"P": "pass", "S": "pass", "CR": "pass", "NP": "fail", "U": "fail", "NC": "fail"},
    **{"W": "withdrawn", "I": "pending", "IP": "pending", "AU": "audit"},
}


class Grades(Config):
    scale: dict[str, float | Outcome] = Field(default_factory=dict)
    """Grades to add to the standard letters or to redefine: each a number on the numeric scale, or one of
    pass, fail, withdrawn, pending, audit."""
    maximum: float = Field(default=100, gt=0)
    """The best numeric grade."""
    pass_mark: float | None = Field(default=None, ge=0)
    """The lowest numeric grade that passes. By default 60 of 100, and 0.7 (D-) of grade points; any other
    scale needs it given."""

    @property
    def in_points(self) -> bool:
        return 4 <= self.maximum < 4.5

    @model_validator(mode="after")
    def _can_tell_a_pass(self) -> Self:
        if self.pass_mark is None and self.maximum != 100 and not self.in_points:
            raise ValueError(f"Give grades.pass_mark too: no pass mark is usual out of {self.maximum:g}.")
        return self

    def read(self, grade: str) -> tuple[float, Outcome] | None:
        """The mark out of 100 (NaN where there is none) and the outcome; None for an unknown grade."""
        own = {name.strip().upper(): meaning for name, meaning in self.scale.items()}
        name = grade.strip().upper()
        if name in STANDARD_SCALE and name not in own:
            # A standard letter passes or fails by custom, whatever the numeric pass mark is.
            standard = STANDARD_SCALE[name]
            if isinstance(standard, str):
                return math.nan, standard
            return float(standard), "pass" if standard else "fail"
        meaning = own.get(name, name)
        if name in own and isinstance(meaning, str):
            return math.nan, meaning  # type: ignore[return-value]
        try:
            number = float(meaning)
        except ValueError:
            return None
        if not 0 <= number <= self.maximum:
            return None
        if self.in_points:
            # 3.0 is a B, so it must meet a minimum grade of B.
            mark, usual_pass = float(np.interp(round(number, 1), list(POINTS), list(POINTS.values()))), 0.65
        else:
            mark, usual_pass = 100 * number / self.maximum, 60
        return mark, "pass" if number >= (
            usual_pass if self.pass_mark is None else self.pass_mark
        ) else "fail"
