"""Numbers with either decimal mark, with or without grouped thousands."""

import math
import re

from pipeline.sources.mapping.dates import Ambiguous

_UNITS = re.compile(r"^[$€£¥₹]\s*|\s*[$€£¥₹%]$")
_SPACE_IN_THOUSANDS = re.compile(r"(?<=\d)[ '’\xa0\u202f](?=\d{3}(\D|$))")
_THOUSANDS_MARK = {".": ",", ",": "."}
# Python's float() would also take "inf", "8_5", and thousands marks in any place once they are removed.
_WELL_FORMED = {
    ".": re.compile(r"[-+]?(?=\.?\d)(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(?=,?\d)(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?", re.ASCII),
}
_CREDIT_WORDS = re.compile(
    r"\s*(?:(?:semester|quarter|credit)\s+)?(?:credits?|hours?|units?|hrs?|cr|ects|cp)(?:\(s\))?\.?", re.I
)
_BETWEEN_CREDITS = re.compile(r"(?<=\d)\s*(?:-|–|—|to|or)\s*(?=[\d.])", re.I)


def readings(text: str) -> dict[str, float]:
    """The number under each decimal mark with which the text is one."""
    bare = _UNITS.sub("", text.replace("−", "-"))
    bare = _SPACE_IN_THOUSANDS.sub("", bare)
    found = {}
    for mark, well_formed in _WELL_FORMED.items():
        if well_formed.fullmatch(bare):
            number = float(bare.replace(_THOUSANDS_MARK[mark], "").replace(mark, "."))
            if math.isfinite(number):
                found[mark] = number + 0.0  # Never a negative zero.
    return found


def read_small(text: str) -> float | None:
    """A grade or a rating is never in the thousands, so 3,125 and 3.125 are one number."""
    return min(readings(text).values(), key=abs, default=None)


def read_wholes(texts: list[str], decimal: str | None) -> list[int | None]:
    """1,250 and 1.250 are both thousands. 2.000 is 2, unless the setting or the column shows otherwise."""
    found = [
        {
            mark: int(number)
            for mark, number in readings(text).items()
            if number.is_integer() and abs(number) < 2**53
        }
        for text in texts
    ]
    marks_seen = {mark for reading in found if len(reading) == 1 for mark in reading}
    mark = decimal or ("," if marks_seen == {","} else ".")
    return [reading.get(mark, reading.get(_THOUSANDS_MARK[mark])) for reading in found]


def read_amounts(texts: list[str], decimal: str | None) -> list[float | None]:
    """Where 1,250 could be either, the setting decides, or else the column's other numbers."""
    found = [readings(text) for text in texts]
    marks_seen = {mark for reading in found if len(reading) == 1 for mark in reading}
    marks = {decimal} if decimal else marks_seen
    doubtful = [len(set(reading.values())) > 1 for reading in found]
    if any(doubtful) and len(marks) != 1:
        raise Ambiguous(doubtful)
    mark = min(marks, default=".")
    return [reading.get(mark, reading.get(_THOUSANDS_MARK[mark])) for reading in found]


def read_credits(texts: list[str], decimal: str | None) -> list[float | None]:
    """Credits as a catalogue gives them: `3`, `3 hours.`, or a range such as `1-4`, read as its least."""
    ends = [_BETWEEN_CREDITS.split(_CREDIT_WORDS.sub("", text)) for text in texts]
    every_end = [end for listed in ends for end in listed]
    amounts = dict(zip(every_end, read_amounts(every_end, decimal), strict=True))
    least = []
    for listed in ends:
        numbers = [amount for amount in map(amounts.get, listed) if amount is not None]
        # Ends that do not rise are a date, which is what a spreadsheet makes of 1-4.
        is_range = len(numbers) == len(listed) and numbers == sorted(numbers) and len(listed) <= 2
        least.append(numbers[0] if is_range else None)
    return least
