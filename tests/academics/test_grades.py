import pyarrow as pa
import pytest
from pydantic import ValidationError

from pipeline.academics.checks import scale_problem
from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded
from pipeline.migrations.academics import UPGRADES
from pipeline.packing import pack, unpack

GERMAN = Grades(best=1, worst=5, pass_mark=4)


@pytest.mark.parametrize(
    ("points", "letter"), [("3.0", "B"), ("3.67", "A-"), ("2", "C"), ("0.67", "D-"), ("0", "F")]
)
def test_grade_points_mean_what_their_letters_do(points, letter):
    assert Grades(maximum=4).read(points) == Grades().read(letter)


def test_one_may_be_the_best_grade():
    read = [GERMAN.read(grade) for grade in ("1.0", "4", "4.5", "5", "0", "6")]
    assert read == [(100, "pass"), (25, "pass"), (12.5, "fail"), (0, "fail"), None, None]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"maximum": 20}, "pass_mark"),
        ({"best": 1, "worst": 5}, "pass_mark"),
        ({"best": 1, "maximum": 5, "pass_mark": 4}, "worst"),
        ({"best": 1, "worst": 1}, "must differ"),
        ({"maximum": 4, "pass_mark": 60}, "pass_mark is not on"),
        ({"maximum": 4, "scale": {"AB": 88}}, "gives AB"),
    ],
)
def test_a_scale_that_makes_no_sense_is_refused(settings, named):
    with pytest.raises(ValidationError, match=named):
        Grades(**settings)


@pytest.mark.parametrize("grades", [GERMAN, Grades(maximum=10, pass_mark=4), Grades(pass_mark=40)])
def test_letters_have_no_us_meaning_on_another_scale(grades):
    assert grades.read("B") is None
    assert "US meanings" in grades.remedy
    assert grades.read("F").outcome == "fail"
    assert grades.model_copy(update={"scale": {"b": 4}}).read("B") == grades.read("4")


def test_the_pass_mark_governs_letters_too():
    assert [Grades(pass_mark=70).read(letter).outcome for letter in ("C-", "D+")] == ["pass", "fail"]
    assert [Grades(maximum=4, pass_mark=1).read(letter).outcome for letter in ("D", "D-")] == ["pass", "fail"]


@pytest.mark.parametrize(("letter", "lowest", "below"), [("B", 83, "B-"), ("C-", 70, "D+"), ("A", 93, "A-")])
def test_a_minimum_letter_asks_for_the_lowest_number_that_earns_it(letter, lowest, below):
    assert Grades().read(below).mark < Grades().minimum(letter) == lowest <= Grades().read(letter).mark


def problem(written, grades):
    return scale_problem(Coded.of(pa.array(written.split() * 5)), grades)


def test_a_scale_under_which_most_fail_is_doubted():
    assert "grades.pass_mark" in problem("45 52 58 58 71", Grades())
    assert problem("45 52 58 58 71", Grades(pass_mark=40)) is None
    assert problem("45 52 58 58 71", Grades(most_fail=True)) is None
    assert "grades.best" in problem("1.0 1.7 2.3 3.0 5.0", Grades(maximum=5, pass_mark=4))
    assert problem("1.0 1.7 2.3 3.0 5.0", GERMAN) is None
    assert problem("0 0 0 0 0 F F 70 80 85 50", Grades()) is None


@pytest.mark.parametrize(("maximum", "pass_mark"), [(10, 4), (100, 40), (100, 70), (4, 1)])
def test_in_a_model_of_format_1_every_letter_but_f_still_passes(maximum, pass_mark):
    stored = pack({"scale": {}, "maximum": maximum, "pass_mark": pass_mark})
    grades = unpack(Grades, stored, UPGRADES)
    assert [grades.read(letter).outcome for letter in ("A", "D-", "F")] == ["pass", "pass", "fail"]
