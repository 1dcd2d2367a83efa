"""Meeting days, times of day and catalogue years, as registrars write them."""

import re

WEEK = "MTWRFSU"
UNSCHEDULED = ("TBA", "TBD", "ARR", "ARRANGED", "BY ARRANGEMENT", "ONLINE", "ASYNC", "ASYNCHRONOUS")
"""What stands in place of days or a time where a section has none."""

_DAY_NAMES = {
    "M": "MONDAYS MONDAY MON MO M",
    "T": "TUESDAYS TUESDAY TUES TUE TU T",
    "W": "WEDNESDAYS WEDNESDAY WEDS WED WE W",
    "R": "THURSDAYS THURSDAY THURS THUR THU TH R H",
    "F": "FRIDAYS FRIDAY FRI FR F",
    "S": "SATURDAYS SATURDAY SAT SA S",
    "U": "SUNDAYS SUNDAY SUN SU U",
}
_DAYS = {name: day for day, names in _DAY_NAMES.items() for name in names.split()}
_BETWEEN_DAYS = re.compile(r"\bAND\b|[\s,;/&+|._–-]")
_DAY_RANGE = re.compile(r"([A-Z]+)\.?\s*(-|–|\bTO\b|\bTHROUGH\b)\s*([A-Z]+)\.?")
_TIME = re.compile(
    r"(?:\d{4}-\d\d-\d\d[ T])?"  # Databases and spreadsheets put a time on some arbitrary day.
    r"(?P<hour>\d{1,2}?)(?:[:.H]?(?P<minute>[0-5]\d)(?:[:.]\d\d(?:\.\d+)?)?)?"
    r"\s*(?:(?P<half>[AP])\.?\s?(?:M\.?)?)?",
    re.ASCII,
)
_YEAR = re.compile(
    r"(?:AY|FALL|AUTUMN)?\s*(?P<first>(?:19|20)\d\d)"
    # The second year, a term's code, or the rest of a date.
    r"(?:\s*[-–/]\s*(?:\d\d){1,2}|\d{1,2}|\s*(?:FA|FALL)|-\d\d-\d\d(?:[ T].*)?|\.0)?",
    re.ASCII,
)
_SHORT_YEARS = re.compile(r"(?:AY)?\s*(\d\d)\s*[-–/]?\s*(\d\d)", re.ASCII)


def read_days(texts: list[str]) -> list[str | None]:
    """Each text as letters of MTWRFSU, in that order; None for what is not a list of days."""
    names = dict(_DAYS)
    # Where a column gives each day one letter, TH is Tuesday and Thursday, and SU the whole weekend.
    lettered = [text for text in texts if re.fullmatch("M?T?W?[RH]?F?S?U?", text)]
    if any(re.search("(?<!T)H", text) for text in lettered):
        del names["TH"], names["THU"]
    if any(re.search("R|(?<![TS])U", text) for text in lettered):
        del names["SU"]
    if any(re.search("(?<![TS])U", text) for text in lettered):
        del names["TU"]
    return [_days(text.upper(), names if text in lettered else _DAYS) for text in texts]


def _days(text: str, names: dict[str, str]) -> str | None:
    span = _DAY_RANGE.fullmatch(text)
    if span and span[1] in names and span[3] in names:
        days = WEEK[WEEK.index(names[span[1]]) : WEEK.index(names[span[3]]) + 1]
        # M-W may be two days or three.
        doubtful = len(days) == 3 and span[2] in "-–"
        return None if doubtful else days or None
    any_name = "|".join(sorted(names, key=len, reverse=True))
    days = ""
    for word in _BETWEEN_DAYS.split(text):
        found = re.findall(any_name, word)
        if "".join(found) != word:
            return None
        days += "".join(names[name] for name in found)
    days = days.replace("WT", "WR").replace("SS", "SU")  # As in MTWTFSS.
    if len(set(days)) < len(days):
        return None
    return "".join(sorted(days, key=WEEK.index)) or None


def read_time(text: str) -> str | None:
    """The time as HH:MM; None for what is not one."""
    written = _TIME.fullmatch(text.upper())
    if not written or not (written["minute"] or written["half"]):
        return None
    hour = int(written["hour"])
    if written["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if written["half"] == "P" else 0)
    return f"{hour:02}:{written['minute'] or '00'}" if hour < 24 else None


def read_year(text: str) -> int | None:
    """The first year of a catalogue: 2024 for 2024-25, AY 24/25, Fall 2024 or 202410."""
    text = text.upper()
    written = _YEAR.fullmatch(text)
    if written:
        return int(written["first"])
    short = _SHORT_YEARS.fullmatch(text)
    if short and int(short[2]) == (int(short[1]) + 1) % 100:
        return int(short[1]) + (2000 if int(short[1]) < 69 else 1900)
    return None
