"""The examples in the docs, added to a copy of the package just as the docs say."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENTRIES = {
    "Instructors": ("pipeline/models/registry.py", r"_ALL: .* = \["),
    "Strengths": ("pipeline/models/blend/members/registry.py", r"MEMBERS: .* = \["),
}
TRIAL = """
import json, random
from pipeline.packing import pack, unpack
from tests.worlds import TERM_ROWS, World, planted, recipe, took

def ndcg(world, name, **settings):
    holdout = world.training_set().hide("next").among(1000)
    model = recipe(name, **settings).fit(holdout.training_set)
    return holdout.ndcg(unpack(type(model), pack(model)))

# Each group's courses have one instructor.
rows = planted(120)
rows["course_instructors"] = [row | {"instructor_id": row["course_id"][0]} for row in rows["courses"]]
taught = World(rows)

# Everyone starts with the same four courses, and later goes on in the subject of their best grade.
dice, enrollments = random.Random(0), []
for student in range(360):
    best, start = dice.choice("abcd"), student % 3 + 1
    for subject in "abcd":
        grade = "A" if subject == best else "C"
        enrollments.append(took(f"s{student}", f"{subject}0", f"T{start}", "completed", grade))
    for number in dice.sample(range(1, 9), 3):
        enrollments.append(took(f"s{student}", f"{best}{number}", f"T{start + 2}", "completed", "B"))
courses = [{"course_id": f"{s}{n}", "subject": s} for s in "abcd" for n in range(9)]
for senior in range(12):
    enrollments += [took(f"senior{senior}", row["course_id"], "T1", "completed", "B") for row in courses]
graded = World({"enrollments": enrollments, "courses": courses, "terms": TERM_ROWS})

print(json.dumps({
    "instructors": ndcg(taught, "instructors"),
    "popular": ndcg(taught, "popular"),
    "with": ndcg(graded, "blend", without=["when", "fkgcf"]),
    "without": ndcg(graded, "blend", without=["when", "fkgcf", "strengths"]),
}))
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    copy = tmp_path_factory.mktemp("extended")
    shutil.copytree(ROOT / "pipeline", copy / "pipeline")
    (copy / "tests").symlink_to(ROOT / "tests")
    page = (ROOT / "docs" / "extending-models.md").read_text("utf-8")
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S)
    for (file, code), (name, (registry, opening)) in zip(examples, ENTRIES.items(), strict=True):
        (copy / file).write_text(code, "utf-8")
        module = file.removesuffix(".py").replace("/", ".")
        listed = re.sub(
            opening, rf"from {module} import {name}\n\g<0>{name}, ", (copy / registry).read_text()
        )
        (copy / registry).write_text(listed)
    done = subprocess.run([sys.executable, "-c", TRIAL], cwd=copy, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_example_model_finds_what_popularity_cannot(measured):
    assert measured["instructors"] > 2 * measured["popular"] > 0


def test_the_example_member_gives_the_blend_what_no_other_member_knows(measured):
    assert measured["with"] > 1.5 * measured["without"] > 0
