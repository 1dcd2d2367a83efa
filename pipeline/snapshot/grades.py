"""What a grade means: a mark out of 100, an outcome, or both."""

import math
from typing import Literal

from pydantic import Field

from pipeline.config import Config

Outcome = Literal["pass", "fail", "withdrawn", "pending", "audit"]

STANDARD_SCALE: dict[str, float | Outcome] = {
    **{"A+": 98, "A": 95, "A-": 91, "B+": 88, "B": 85, "B-": 81, "C+": 78, "C": 75, "C-": 71},
    **{"D+": 68, "D": 65, "D-": 61, "F": 0},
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
    """The lowest numeric grade that passes. By default 60% of the maximum."""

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
        pass_mark = self.maximum * 60 / 100 if self.pass_mark is None else self.pass_mark
        return 100 * number / self.maximum, "pass" if number >= pass_mark else "fail"
