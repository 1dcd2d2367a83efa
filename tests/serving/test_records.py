"""Records, when the source has moved on since the model was fitted."""

import json

import pytest

from pipeline.errors import BadInput
from pipeline.serving.records import newer_ids, refuse_unknown_ids, tables_of
from tests.serving.campus import COMMON, campus


def test_a_record_may_name_a_course_that_the_source_has_gained():
    fitted_on = campus().data
    tonight = campus(courses=[{"course_id": course} for course in [*COMMON, "NEW"]])
    newer = newer_ids(tonight.tables, fitted_on.catalogue)
    assert newer == {"course": ["NEW"], "activity": [], "major": []}

    records = [json.dumps({"enrollments": [{"course_id": course}]}) for course in ("NEW", "NEWER")]
    tables, _ = tables_of(records)
    with pytest.raises(BadInput, match=r"Record 2: .* 'NEWER'. Did you mean 'NEW'"):
        refuse_unknown_ids(tables, fitted_on.catalogue, fitted_on.calendar, newer)
