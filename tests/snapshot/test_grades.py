import pytest
from pydantic import ValidationError

from pipeline.academics.grades import Grades


@pytest.mark.parametrize(
    ("points", "letter"), [("3.0", "B"), ("3.67", "A-"), ("2", "C"), ("0.67", "D-"), ("0", "F")]
)
def test_grade_points_mean_what_their_letters_do(points, letter):
    assert Grades(maximum=4).read(points) == Grades().read(letter)


def test_an_unusual_scale_needs_its_pass_mark():
    with pytest.raises(ValidationError, match="pass_mark"):
        Grades(maximum=20)
    assert Grades(maximum=20, pass_mark=10).read("10") == (50, "pass")
