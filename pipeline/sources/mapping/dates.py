"""Dates in their many spellings. A column is read in one order of day and month throughout."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse

ORDERS = ("dmy", "mdy", "ymd")

_CLOCK = r"(?i)(?:T|,?\s+|:)(\d{1,2}:\d{2}\S*(?:\s?[ap]\.?m\.?)?(?:\s?(?:[+-][\d:]+|[a-z]{1,4}))?)$"
_THREE_NUMBERS = re.compile(r"(\d{1,4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,4})[.日]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
# A spreadsheet's count of days, from 1982 to 2064, as a date cell shows when it loses its format.
_SERIAL = re.compile(r"[345]\d{4}([.,]\d+)?")
_SERIAL_ZERO = date(1899, 12, 30)
_LONGEST_DATE = 60


class Ambiguous(Exception):
    """Values that can be read in two ways, by their position among the column's distinct values."""

    def __init__(self, which: list[bool]) -> None:
        self.which = which


def without_clock(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _CLOCK, "")


def read_dates(texts: list[str], order: str | None) -> list[date | None]:
    """Each text's date, or None. Without `order`, the column must show its own, or it is `Ambiguous`."""
    readings = [_readings(text) for text in texts]
    orders = [order] if order else _likely_orders(texts, readings)
    differ = [len({reading.get(order) for order in orders}) > 1 for reading in readings]
    if any(differ):
        raise Ambiguous(differ)
    return [reading.get(orders[0]) for reading in readings]


def _likely_orders(texts: list[str], readings: list[dict[str, date]]) -> list[str]:
    fits = {order: sum(order in reading for reading in readings) for order in ORDERS}
    orders = [order for order in ORDERS if fits[order] == max(fits.values())]
    doubtful = [text for text, reading in zip(texts, readings, strict=True) if len(set(reading.values())) > 1]
    # Nobody writes the month first between dots, or a two-digit year first between anything but dashes.
    if "dmy" in orders and all("." in text for text in doubtful):
        return ["dmy"]
    if len(orders) > 1 and not any("-" in text for text in doubtful):
        return [order for order in orders if order != "ymd"]
    return orders


def _readings(text: str) -> dict[str, date]:
    """The date under each order in which the text is one."""
    if _SERIAL.fullmatch(text):
        return dict.fromkeys(ORDERS, _SERIAL_ZERO + timedelta(days=int(text[:5])))
    numbers = _COMPACT.fullmatch(text) or _THREE_NUMBERS.fullmatch(text)
    if not numbers:
        named = _with_month_name(text)
        return dict.fromkeys(ORDERS, named) if named else {}
    if len(numbers[1]) == 4:
        formats = dict.fromkeys(ORDERS, "%Y %m %d")
    elif len(numbers[3]) == 4:
        formats = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
    else:
        formats = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
    found = {}
    for order, form in formats.items():
        with suppress(ValueError):
            found[order] = datetime.strptime(" ".join(numbers.groups()), form).date()
    return {order: day for order, day in found.items() if day.year >= 1000}


def _with_month_name(text: str) -> date | None:
    if len(text) > _LONGEST_DATE or not re.search("[A-Za-z]{3}", text):
        return None
    try:
        # dateutil fills what is missing from its default, so two defaults expose a partial date.
        first = parse(text, default=datetime(2001, 1, 1), ignoretz=True)
        second = parse(text, default=datetime(2003, 3, 3), ignoretz=True)
    except ValueError, ArithmeticError:
        return None
    return first.date() if first == second else None


def read_times(texts: pa.Array, order: str | None) -> list[datetime | None]:
    """Dates with their times, in UTC. A time with no zone is the machine's local time."""
    days = pc.dictionary_encode(without_clock(texts))
    dates = read_dates(days.dictionary.to_pylist(), order)
    return [
        _at_time_in(text, dates[day])
        for text, day in zip(texts.to_pylist(), days.indices.to_pylist(), strict=True)
    ]


def _at_time_in(text: str, day: date | None) -> datetime | None:
    if day is None:
        return None
    found = re.search(_CLOCK, text)
    clock = found[1] if found else "00:00"
    # A column of timestamps has a value for nearly every row, and dateutil is a hundred times slower.
    convert = datetime.fromisoformat if re.fullmatch(r"\d\d:[\d :.+Z-]+", clock) else parse
    try:
        return convert(f"{day} {clock}").astimezone(UTC)
    except ValueError, ArithmeticError:
        return None
