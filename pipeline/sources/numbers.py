"""Numbers with either decimal mark, with or without grouped thousands."""

import math
import re

from pipeline.sources.dates import Ambiguous

_UNITS = re.compile(r"^[$€£¥₹]\s*|\s*[$€£¥₹%]$")
_GROUP_SPACE = re.compile(r"(?<=\d)[ '’\xa0\u202f](?=\d{3}(\D|$))")
_WRITTEN = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?", re.ASCII),
}


def readings(text: str) -> dict[str, float]:
    """The number under each decimal mark with which the text is one."""
    text = _GROUP_SPACE.sub("", _UNITS.sub("", text.replace("−", "-")))
    found = {}
    for mark, thousands in (".,", ",."):
        if _WRITTEN[mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text):
            number = float(text.replace(thousands, "").replace(mark, ".")) + 0.0  # Never a negative zero.
            if math.isfinite(number):
                found[mark] = number
    return found


def read_small(text: str) -> float | None:
    """A grade or a rating is never in the thousands, so 3,125 and 3.125 are one number."""
    return min(readings(text).values(), key=abs, default=None)


def read_whole(text: str) -> int | None:
    """1,250 and 1.250 are both thousands, while 2.000 is 2 as a database prints it."""
    whole = [int(number) for number in readings(text).values() if number.is_integer() and abs(number) < 2**53]
    return (max if text.endswith(",000") else min)(whole, key=abs, default=None)


def read_amounts(texts: list[str], decimal: str | None) -> list[float | None]:
    """Where 1,250 could be either, the setting decides, or else the column's other numbers."""
    found = [readings(text) for text in texts]
    marks = {decimal} if decimal else {mark for reading in found if len(reading) == 1 for mark in reading}
    doubtful = [len(set(reading.values())) > 1 for reading in found]
    if any(doubtful) and len(marks) != 1:
        raise Ambiguous(doubtful)
    mark = min(marks, default=".")
    return [reading.get(mark, next(iter(reading.values()), None)) for reading in found]
