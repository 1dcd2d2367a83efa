"""Each parser reads back what was written in any usual way, and never fails on other text."""

import random
from contextlib import suppress
from datetime import date, time, timedelta

import pytest

from pipeline.sources.findings import Place
from pipeline.sources.mapping.dates import Ambiguous, read_dates
from pipeline.sources.mapping.numbers import read_amounts, read_credits, read_small, read_wholes
from pipeline.sources.mapping.timetable import read_days, read_time, read_year
from pipeline.sources.readers.encoding import choose_encoding
from pipeline.sources.readers.file_names import FileName

TRIES = 200


@pytest.fixture
def dice():
    return random.Random(0)


def some_day(dice):
    return date(1990, 1, 1) + timedelta(dice.randrange(20_000))


def test_a_column_of_dates_is_read_rightly_or_called_ambiguous(dice):
    forms = {"%d/%m/%Y": "dmy", "%m/%d/%y": "mdy", "%d.%m.%y": "dmy", "%y-%m-%d": "ymd", "%m-%d-%Y": "mdy"}
    forms |= {"%Y%m%d": "ymd", "%Y-%m-%d": "dmy", "%d-%b-%Y": "mdy", "%B %d, %Y": "dmy"}
    settled = 0
    for _ in range(TRIES):
        form = dice.choice(list(forms))
        days = [some_day(dice) for _ in range(dice.randint(1, 4))]
        texts = [format(day, form) for day in days]
        assert read_dates(texts, forms[form]) == days
        with suppress(Ambiguous):
            assert read_dates(texts, None) == days
            settled += 1
    assert TRIES / 2 < settled < TRIES


def test_a_column_of_amounts_is_read_rightly_or_called_ambiguous(dice):
    settled = 0
    for _ in range(TRIES):
        decimal, thousands = dice.choice([".,", ",.", ", ", ".'"])
        places = dice.randint(0, 3)
        amounts = [round(dice.uniform(-1, 1) * 10 ** dice.randint(0, 7), places) for _ in range(2)]
        texts = [
            f"{amount:,.{places}f}".translate(str.maketrans(".,", decimal + thousands)) for amount in amounts
        ]
        assert read_amounts(texts, decimal) == amounts
        if not places:
            assert read_wholes(texts, decimal) == amounts
        with suppress(Ambiguous):
            assert read_amounts(texts, None) == amounts
            settled += 1
    assert TRIES / 2 < settled < TRIES


def test_a_column_shows_whether_three_zeros_are_thousands():
    assert read_wholes(["3.000", "4.999"], None) == [3000, 4999]
    assert read_wholes(["3.000", "12.0"], None) == [3, 12]


def test_a_range_of_credits_is_its_least(dice):
    for _ in range(TRIES):
        least = dice.randint(0, 12) / 2
        joint = dice.choice(["", "-", " – ", " TO ", " or "])
        most = f"{joint}{dice.randint(6, 12)}" if joint else ""
        text = f"{least:g}{most}{dice.choice(['', ' hours.', 'cr', ' Units'])}"
        assert read_credits([text], None) == [least], text
    assert read_credits(["4-Jan", "2026-01-04", "4-1", "variable"], None) == [None] * 4


@pytest.mark.parametrize(
    ("names", "separators"),
    [
        ("M T W R F S U", ["", " ", ","]),
        ("M T W H F S U", [""]),
        ("M T W Th F Sa Su", ["", " ", "/"]),
        ("MO TU WE TH FR SA SU", ["", " "]),
        ("Mon Tues Wed Thurs Fri Sat Sun", [", ", "/", " & "]),
        ("monday tuesday wednesday thursday friday saturday sunday", [" ", " and "]),
    ],
)
def test_every_set_of_days(names, separators):
    sets = [[day for day in range(7) if number >> day & 1] for number in range(1, 128)]
    for separator in separators:
        texts = [separator.join(names.split()[day] for day in days) for days in sets]
        assert read_days(texts) == ["".join("MTWRFSU"[day] for day in days) for days in sets]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("TTh", "TR"),
        ("TTH", "TR"),
        ("TH", "R"),
        ("MTWTF", "MTWRF"),
        ("M-F", "MTWRF"),
        ("M-W-F", "MWF"),
        ("M-W", None),
    ],
)
def test_days_that_need_a_second_look(text, days):
    assert read_days([text]) == [days]


def test_times_of_day(dice):
    for _ in range(TRIES):
        clock = time(dice.randrange(24), dice.randrange(60))
        text = format(clock, dice.choice(["%H:%M", "%H%M", "%I:%M %p", "%H:%M:%S", "%I.%M%p", "%Hh%M"]))
        assert read_time(text) == format(clock, "%H:%M"), text
        if clock.hour:
            assert read_time(text.removeprefix("0").lower()) == format(clock, "%H:%M"), text
    assert [read_time(text) for text in ("9", "9.5", "13:30 PM", "2460", "0.5625")] == [None] * 5


def test_catalogue_years():
    for year in range(1990, 2040):
        short, following = f"{year % 100:02}", f"{(year + 1) % 100:02}"
        texts = [
            f"{year}",
            f"{year}-{following}",
            f"{year}/{year + 1}",
            f"AY {short}-{following}",
            f"{year}10",
        ]
        assert {read_year(text) for text in texts} == {year}
    assert [read_year(text) for text in ("Spring 2025", "2248", "24")] == [None] * 3


def test_file_names(dice):
    for _ in range(TRIES):
        day, part = some_day(dice), dice.choice([None, 0, 7, 12])
        stamp = format(
            day, dice.choice(["%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "%Y%m%d_020000", "%Y-%m-%dT02.00.00Z"])
        )
        stem = dice.choice(["test_scores_{}", "{} Test Scores"]).format(stamp)
        numbered = stem if part is None else f"{stem}{dice.choice(['_', '-part', '.part-000'])}{part}"
        file = FileName.of(f"drop/{numbered}.{dice.choice(['csv', 'CSV.gz', 'parquet'])}")
        assert (file.day, file.part) == (format(day, "%Y%m%d"), part), file.name
        assert file.is_version_of("test_scores") and not file.is_version_of("scores")


def test_the_usual_encodings_are_recognised(dice):
    for _ in range(TRIES // 2):
        words = dice.choices(
            ["Café", "Größe", "niño", "Ørsted", "l’été", "€5", "NAÏVE", "plain"], k=dice.randint(1, 3)
        )
        text = f"course_id,title\nc,{' '.join(words)}" + dice.choice(["", "\n"])
        data = text.encode(
            dice.choice(["cp1252", "cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
        )
        assert data.decode(choose_encoding(data, None, Place("t", "t"))) == text


def test_no_text_makes_a_parser_fail(dice):
    pieces = [*"0123456789-/.,: eETMWFP%", "00", "2026", "Jan", "to", "²", "٣", "9" * 400]
    for _ in range(10 * TRIES):
        text = "".join(dice.choices(pieces, k=dice.randint(1, 8)))
        assert read_time(text) is None or time.fromisoformat(read_time(text))
        assert read_year(text) is None or 1900 <= read_year(text) < 2100
        assert set(read_days([text])[0] or "") <= set("MTWRFSU")
        assert read_small(text) is not None or read_wholes([text], None) == [None]
        assert len(read_dates([text], "dmy") + read_credits([text], ".")) == 2
