"""What `explain` has to say of one student, as plain values that are ready for JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.academics.attempts import IGNORED, read_attempts
from pipeline.academics.catalogue import column_for
from pipeline.academics.explanations import why_barred
from pipeline.academics.history import State
from pipeline.academics.recipients import why_no_list
from pipeline.data.schema import TEXT, Tables, table_of
from pipeline.errors import BadInput
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.serving.model import ServingModel

Row = dict[str, Any]
DEGREE_TABLES = ("degree_status", "degree_progress", "degree_plans")
WITHHELD = "the student is in a trial's holdout arm"


@dataclass(frozen=True)
class Explanation:
    student_id: str
    tables: Tables
    """The published run's snapshot, with the rows of this student alone."""
    models: Mapping[str, ServingModel]
    """The run's champions, by target."""
    published: Mapping[str, list[Row]]
    """The student's rows of each published table, by its name."""

    def overview(self) -> Row:
        short_lists = {row["target"]: row["reason_code"] for row in self.published["short_lists"]}
        return {
            "student_id": self.student_id,
            "term_id": self._any_model.term_rules.term,
            "no_list": self.no_list,
            "transcript": self.transcript(),
            "lists": {target: self._list(target) for target in self.models},
            "short_lists": short_lists,
            **{name: self.published.get(name, []) for name in DEGREE_TABLES},
        }

    def about_item(self, item_id: str) -> Row:
        """Why the item is or is not in the student's list, for each target that has such an item."""
        answers = [
            self._answer(target, item_id)
            for target, model in self.models.items()
            if self._position(model, item_id) >= 0 or item_id in model.term_rules.newer_ids.get(target, [])
        ]
        if not answers:
            raise BadInput(f"The published run has no course, activity or major {item_id!r}.")
        return {"student_id": self.student_id, "item_id": item_id, "answers": answers}

    @cached_property
    def no_list(self) -> str | None:
        """Why the student gets no list at all, if that is so."""
        if any(row["reason_code"] == "holdout" for row in self.published["short_lists"]):
            return WITHHELD
        if self.published["short_lists"] or any(self._list(target) for target in self.models):
            return None
        [cause] = why_no_list(self.tables, self._ids, self._any_model.term_rules.point_in_time)
        # One student's rows cannot show that the source has a table which they are missing from.
        return cause or "the student is not in the table students"

    def transcript(self) -> list[Row]:
        """The enrolments in order of time, as the source writes them, each with what it `counts_as`."""
        model = self._any_model
        enrollments = _one_row_an_attempt(table_of(self.tables, "enrollments"))
        attempts = read_attempts(enrollments, "course", model.catalogue, model.term_rules.point_in_time)
        courses = table_of(self.tables, "courses")
        course_ids = enrollments["course_id"].combine_chunks()
        titles = column_for(courses, "course_id", course_ids, "title").to_pylist()
        hours = column_for(courses, "course_id", course_ids, "hours").to_pylist()
        rows = enrollments.to_pylist()
        transcript = []
        for number in np.argsort(attempts.time, kind="stable"):
            row = rows[number]
            state = attempts.state[number]
            transcript.append(
                {
                    "term_id": row["term_id"],
                    "enrolled_at": row["enrolled_at"],
                    "course_id": row["course_id"],
                    "title": titles[number],
                    "credits": hours[number] if row["credits"] is None else row["credits"],
                    "status": row["status"],
                    "grade": row["grade"],
                    "counts_as": "nothing" if state == IGNORED else State(state).name.lower(),
                }
            )
        return transcript

    def _answer(self, target: str, item_id: str) -> Row:
        answer = {"target": target, "recommended": False, "rank": None, "barred_by": None}
        for row in self._list(target):
            if row[f"{target}_id"] == item_id:
                text = f"The {target} {item_id} is recommended at rank {row['rank']}: {row['reason']}."
                sentences = [text, *(f"It is {note}." for note in notes_on(row))]
                return answer | {"recommended": True, "rank": row["rank"], "text": " ".join(sentences)}
        barred_by, cause = self._why_not(self.models[target], item_id)
        return answer | {
            "barred_by": barred_by,
            "text": f"The {target} {item_id} is not recommended: {cause}.",
        }

    def _why_not(self, model: ServingModel, item_id: str) -> tuple[str | None, str]:
        """The name of the kind of rule that bars the item, if one does; and the cause in words."""
        if self.no_list:
            return None, f"{self.no_list}, and gets no list"
        item = self._position(model, item_id)
        if item < 0:
            return None, "it is newer than the model, which learns of it when it is next trained"
        rules = model.term_rules.rules
        batch = model.encode(self.tables, self._ids)
        codes = rules.codes(batch)[0]
        if codes[item] > 0:
            rule = EligibilityCode(codes[item]).name.lower()
            return rule, why_barred(rules, model.catalogue, batch, item) or rule
        cause = self._listed_instead(model, item) or self._ranked_too_low(model, item, np.sum(codes <= 0))
        return None, f"the student is eligible, but {cause}"

    def _listed_instead(self, model: ServingModel, item: int) -> str | None:
        twins = model.term_rules.twins
        if twins is None:
            return None
        its_twins = model.catalogue.items[model.target].ids.take(twins[[item]].indices).to_pylist()
        for row in self._list(model.target):
            listed = row[f"{model.target}_id"]
            if listed in its_twins:
                return f"its cross-listed twin {listed} is listed instead"
        return None

    def _ranked_too_low(self, model: ServingModel, item: int, eligible: int) -> str:
        top_n = model.term_rules.top_n
        unlimited = replace(model, term_rules=replace(model.term_rules, top_n=int(eligible)))
        everything = unlimited.lists_of(self.tables, self._ids)
        places = np.flatnonzero(everything.items[0] == item)
        if not len(places):
            return "its cross-listed twin ranks higher, and only one is listed"
        rank = int(places[0]) + 1
        if rank <= top_n:
            return "it was not among the candidates that the model shortlisted"
        crowded = ", allowing for its being crowded" if everything.crowded[0, places[0]] else ""
        return f"it ranks {rank} of {eligible}{crowded}, and a list holds {top_n}"

    def _list(self, target: str) -> list[Row]:
        model = self.models[target]
        titles = model.catalogue.items[target].titles
        # A run of an earlier release has no column of titles.
        return [
            row | {"title": titles[self._position(model, row[f"{target}_id"])].as_py()}
            for row in self.published[f"{target}_recommendations"]
        ]

    @staticmethod
    def _position(model: ServingModel, item_id: str) -> int:
        return model.catalogue.items[model.target].ids.index(item_id).as_py()

    @property
    def _ids(self) -> pa.Array:
        return pa.array([self.student_id], TEXT)

    @property
    def _any_model(self) -> ServingModel:
        """For what all the models of a run share: the term, the day and the grade scale."""
        return next(iter(self.models.values()))


def _one_row_an_attempt(enrollments: pa.Table) -> pa.Table:
    """An unfinished attempt has a row for each of its sections, alike in all else."""
    others = [name for name in enrollments.column_names if name != "section_id"]
    return enrollments.group_by(others, use_threads=False).aggregate([])


def notes_on(row: Row) -> list[str]:
    """What a student should know of a listed item, beside its reason. An earlier run has fewer columns."""
    notes = []
    if row["conditional"]:
        awaited = row.get("waiting_on")
        notes.append("conditional on a grade still to come" + (f" in {awaited}" if awaited else ""))
    if row.get("take_with"):
        notes.append(f"to be taken with {row['take_with']}")
    if row.get("crowded"):
        notes.append("crowded")
    if row.get("credits_to_go") is not None:
        notes.append(f"{row['credits_to_go']:g} credits away")
    return notes
