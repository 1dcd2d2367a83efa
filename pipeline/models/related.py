"""What a student's choices for the other targets, and their declared major, say about this target."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from pipeline.kernels.products import Rows, unit
from pipeline.ranking.popularity import rates
from pipeline.ranking.reasons import Ground, chosen_together
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.dataset import Dataset

KEEP = 300


@dataclass(frozen=True)
class Related:
    shares: dict[str, csr_array]
    """By other target, or "declared": of the students with each of its items, the share who chose each
    of ours."""

    @classmethod
    def fit(cls, data: Dataset, target: str) -> "Related":
        items = data.catalogue.items
        sizes = {name: len(items[name]) for name in items if name != target}
        if target != "major":
            sizes["declared"] = sizes["major"]
        choices = data.cohort.choices(target).rows().matrix(len(items[target]))
        members = {name: _members(data.cohort, name).matrix(size) for name, size in sizes.items()}
        return cls({name: rates(matrix, choices, KEEP)[0] for name, matrix in members.items() if matrix.nnz})

    def evidence(self, cohort: Cohort, source: str) -> Rows:
        """Times `shares[source]`, this gives the mean share over what each student has."""
        return unit(_members(cohort, source))

    def grounds(self, data: Dataset, target: str) -> dict[str, Ground]:
        links = {source: shares.T.tocsr() for source, shares in self.shares.items() if source != "declared"}
        return {
            f"related_{source}": Ground.of(matrix, chosen_together(data, target, matrix, source), source)
            for source, matrix in links.items()
        }


def _members(cohort: Cohort, source: str) -> Rows:
    return cohort.declared if source == "declared" else cohort.choices(source).rows()
