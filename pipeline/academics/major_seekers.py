"""Who may still be choosing a major: not those about to finish, nor those in another career."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.facts import Facts
from pipeline.academics.students import StudentBatch

UNDERGRADUATE = r"^(ug|ugrd|u|under.?grad.*|bachelor.*)$"
GRADUATE = r"^(gr|grad|graduate|pg|pg[rt]|post.?grad.*|master.*|ph\.?d\.?|doctor.*)$"
FINAL_YEAR = r"^(sr|senior|final.?year)$"


@dataclass(frozen=True)
class MajorSeekers:
    careers: pa.Array
    """The careers in which majors are chosen. It is empty where the source names none."""

    @classmethod
    def of(cls, batch: StudentBatch) -> MajorSeekers:
        """Majors are for undergraduates; where no career has such a name, for the largest career."""
        careers = batch.attributes["career"]
        chosen = _matches(careers, UNDERGRADUATE)
        if len(careers.code) and not chosen.any():
            chosen[np.bincount(careers.code).argmax()] = True
        return cls(careers.names.filter(pa.array(chosen)))

    def about_to_finish(self, batch: StudentBatch) -> np.ndarray:
        levels = batch.attributes["level"]
        return batch.graduates_soon | levels.having(_matches(levels, FINAL_YEAR))

    def in_another_career(self, batch: StudentBatch) -> np.ndarray:
        careers = batch.attributes["career"]
        levels = batch.attributes["level"]
        ours = np.asarray(pc.is_in(pc.utf8_lower(careers.names), value_set=pc.utf8_lower(self.careers)))
        # Without a career, the level may still tell a graduate student.
        by_level = levels.having(_matches(levels, GRADUATE)) & ~careers.having(ours)
        return (careers.having(~ours) & (len(self.careers) > 0)) | by_level

    def majors_of_other_careers(self, batch: StudentBatch) -> np.ndarray:
        """Which majors are declared in other careers alone, such as a master's programme."""
        majors = batch.majors
        by_other = self.in_another_career(batch)[majors.student]
        found = np.zeros(len(majors.names), bool)
        found[majors.code[by_other]] = True
        found[majors.code[~by_other]] = False
        return found


def _matches(facts: Facts, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(facts.names, pattern, ignore_case=True))
