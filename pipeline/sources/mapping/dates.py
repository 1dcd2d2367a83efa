"""Dates in their many spellings. A column is read in one order of day and month throughout."""

import re
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

_CLOCK = r"(?i)(?:T|,?\s+|:)(\d{1,2}:\d{2}\S*(?:\s?[ap]\.?m\.?)?(?:\s?(?:[+-][\d:]+|[a-z]{1,4}))?)$"
_THREE_NUMBERS = re.compile(r"(\d{1,4})\s*([-/.年])\s*(\d{1,2})\s*[-/.月]\s*(\d{1,4})[.日]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
# A spreadsheet's count of days, from 1982 to 2064, as a date cell shows when it loses its format.
_SERIAL = re.compile(r"[345]\d{4}([.,]\d+)?")
ORDERS = ("dmy", "mdy", "ymd")


class Ambiguous(Exception):
    """Values that can be read in two ways, by their position among the column's distinct values."""

    def __init__(self, which: list[bool]) -> None:
        self.which = which


def without_clock(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _CLOCK, "")


def read_dates(texts: list[str], order: str | None) -> list[date | None]:
    """None for what is not a date."""
    readings = [_readings(text) for text in texts]
    orders = [order] if order else list(ORDERS)
    fits = {order: sum(order in reading for reading in readings) for order in orders}
    orders = [order for order in orders if fits[order] == max(fits.values())]
    # Nobody writes the month first between dots, or a two-digit year first between anything but dashes.
    doubtful = [text for text, reading in zip(texts, readings, strict=True) if len(set(reading.values())) > 1]
    if "dmy" in orders and all("." in text for text in doubtful):
        orders = ["dmy"]
    if len(orders) > 1 and not any("-" in text for text in doubtful):
        orders = [order for order in orders if order != "ymd"]
    differ = [len({reading.get(order) for order in orders}) > 1 for reading in readings]
    if any(differ):
        raise Ambiguous(differ)
    return [reading.get(orders[0]) for reading in readings]


def _readings(text: str) -> dict[str, date]:
    """The date under each order in which the text is one."""
    if _SERIAL.fullmatch(text):
        return dict.fromkeys(ORDERS, date(1899, 12, 30) + timedelta(int(text[:5])))
    if compact := _COMPACT.fullmatch(text):
        text = "-".join(compact.groups())
    numbers = _THREE_NUMBERS.fullmatch(text)
    if not numbers:
        named = _with_month_name(text)
        return dict.fromkeys(ORDERS, named) if named else {}
    parts, found = (numbers[1], numbers[3], numbers[4]), {}
    for order in ORDERS:
        part = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
        year = int(part["y"])
        if len(part["y"]) == 2:
            year += 2000 if year < 69 else 1900
        try:
            if year >= 1000:
                found[order] = date(year, int(part["m"]), int(part["d"]))
        except ValueError:
            continue
    return found


def _with_month_name(text: str) -> date | None:
    from dateutil.parser import parse

    if not re.search("[A-Za-z]{3}", text):
        return None
    try:
        # dateutil fills what is missing from its default, so two defaults expose a partial date.
        first, second = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
    except (ValueError, OverflowError):
        return None
    return first.date() if first == second else None


def read_times(texts: pa.Array, order: str | None) -> list[datetime | None]:
    """Moments in UTC; a time with no zone is the machine's local time."""
    from dateutil.parser import parse

    days = pc.dictionary_encode(without_clock(texts))
    dates = read_dates(days.dictionary.to_pylist(), order)
    times: list[datetime | None] = []
    for text, day in zip(texts.to_pylist(), days.indices.to_pylist(), strict=True):
        clock = re.search(_CLOCK, text)
        written = f"{dates[day]} {clock[1] if clock else '00:00'}"
        try:
            iso = re.fullmatch(r"[\d :.+Z-]+", written) and written[13] == ":"
            times.append(dates[day] and (datetime.fromisoformat if iso else parse)(written).astimezone(UTC))
        except (ValueError, OverflowError):
            times.append(None)
    return times
