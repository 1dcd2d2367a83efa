"""What a student's choices for the other targets, and their declared major, say about this target."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.products import Rows, unit
from pipeline.ranking.popularity import rates
from pipeline.ranking.reasons import ReasonLinks, chosen_together

KEEP = 300


@dataclass(frozen=True)
class Related:
    shares: dict[str, csr_array]
    """By other target, or "declared": of the students with each of its items, the share who chose each
    of ours."""

    @classmethod
    def fit(cls, data: Dataset, target: str) -> Related:
        items = data.catalogue.items
        sizes = {name: len(items[name]) for name in items if name != target}
        if target != "major":
            sizes["declared"] = sizes["major"]
        choices = data.students.choices(target).rows().matrix(len(items[target]))
        shares = {}
        for source, size in sizes.items():
            holders = _held(data.students, source).matrix(size)
            if holders.nnz:
                shares[source], _ = rates(holders, choices, KEEP)
        return cls(shares)

    def evidence(self, batch: StudentBatch, source: str) -> Rows:
        """Times `shares[source]`, this gives the mean share over what each student has."""
        return unit(_held(batch, source))

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        reason_links = {}
        for source, shares in self.shares.items():
            if source != "declared":
                links = shares.T.tocsr()
                codes = chosen_together(data, target, links, source)
                reason_links[f"related_{source}"] = ReasonLinks.of(links, codes, source)
        return reason_links


def _held(batch: StudentBatch, source: str) -> Rows:
    return batch.declared if source == "declared" else batch.choices(source).rows()
