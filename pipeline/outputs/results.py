"""What a run has worked out by the time that its tables are built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.data.schema import Tables
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.measuring import StoredDataset
from pipeline.outputs.manifest import Manifest
from pipeline.outputs.trial import Trial
from pipeline.parallel import Pool
from pipeline.planning.config import Planning
from pipeline.serving.blocks import Block


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    """The run's ID, day and list length, and each target's model."""
    term: str | None
    snapshot: Tables
    dataset: StoredDataset
    students: pa.Array
    """The IDs of those who are owed a list, in order."""
    blocks: Mapping[str, list[Block]]
    """By target, those students with the champion. Every target has the same students in each block."""
    comparisons: Mapping[str, Comparison]
    """By target, what was trained tonight. A refresh has none."""
    pool: Pool
    planning: Planning
    trial: Trial
    previous: Callable[[str], pa.Table | None]
    """Reads the named table of the run that is current, if there is one."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """Those that are built so far, in the registry's order."""
    _shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def as_of(self) -> date:
        return self.manifest.as_of

    def shown(self, student_ids: pa.Array) -> np.ndarray:
        """For each student, whether they are given their lists: false in a trial's holdout arm."""
        return ~self.trial.in_holdout(student_ids, self.dataset.context.seed)

    def once[T](self, compute: Callable[..., T], *arguments: Any) -> T:
        """`compute(self, *arguments)`, shared by all the tables that ask for it."""
        if (compute, arguments) not in self._shared:
            self._shared[compute, arguments] = compute(self, *arguments)
        return self._shared[compute, arguments]
