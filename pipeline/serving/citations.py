"""What a model has to say for each pick: the strongest driver of its score that is true and worth saying."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.history import State
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.picks import earlier_repeats, strongest_links, without_picks
from pipeline.kernels.products import Rows, rows_of
from pipeline.ranking.popularity import SMALLEST_GROUP, Popularity
from pipeline.ranking.reasons import CODE, UNSAYABLE, Drivers, ReasonLinks

COMMONPLACE = 0.5
"""An item that more than this share of students have chosen says nothing about any one of them."""
MOST_CITATIONS = 3
"""Of one item, among one student's reasons."""
MOST_RETRIES = 3


@dataclass(frozen=True)
class Reasons:
    """Arrays of students by picks. `Candidates` describes them."""

    codes: np.ndarray
    because: np.ndarray
    supporters: np.ndarray

    def replaced(self, where: np.ndarray, others: Reasons) -> Reasons:
        return Reasons(
            codes=np.where(where, others.codes, self.codes),
            because=np.where(where, others.because, self.because),
            supporters=np.where(where, others.supporters, self.supporters),
        )


def first_positions(catalogue: Catalogue) -> dict[str, int]:
    """Where each target's items begin, when all targets' items are numbered together."""
    firsts = {}
    total = 0
    for target, items in catalogue.items.items():
        firsts[target] = total
        total += len(items)
    return firsts


def without_commonplace(reason_links: ReasonLinks, data: Dataset) -> ReasonLinks:
    """The links, less those to an item that most students have chosen."""
    choices = data.students.choices(reason_links.source)
    takers = np.bincount(choices.item, minlength=reason_links.links.shape[1])
    commonplace = takers > COMMONPLACE * np.count_nonzero(choices.lengths)
    codes = np.where(commonplace[reason_links.links.indices], UNSAYABLE, reason_links.codes)
    return ReasonLinks.of(reason_links.links, codes, reason_links.source, reason_links.decay)


@dataclass(frozen=True)
class ReasonFinder:
    reason_links: dict[str, ReasonLinks]
    popularity: Popularity
    catalogue: Catalogue

    def varied(self, batch: StudentBatch, picks: np.ndarray, drivers: Drivers) -> Reasons:
        """Reasons that cite no failed course, and no item more than `MOST_CITATIONS` times."""
        citable = {name: _citable(batch, links) for name, links in self.reason_links.items()}
        popular = self.popular(batch, picks)
        reasons = self.strongest(citable, picks, drivers, popular)
        surplus = _surplus(reasons.because)
        for _ in range(MOST_RETRIES):
            if not surplus.any():
                break
            spent = np.where(surplus, reasons.because, -1)
            citable = {name: self._without(spent, name, rows) for name, rows in citable.items()}
            others = self.strongest(citable, np.where(surplus, picks, -1), drivers, popular)
            reasons = reasons.replaced(surplus, others)
            surplus = _surplus(reasons.because)
        return reasons.replaced(surplus, popular)

    def popular(self, batch: StudentBatch, picks: np.ndarray) -> Reasons:
        """What can be said without citing anything."""
        in_program = self.popularity.count_in_program(batch, picks)
        overall = self.popularity.counts[picks]
        # One of those counted may be the student who reads the reason.
        enough = [in_program > SMALLEST_GROUP, overall > SMALLEST_GROUP]
        return Reasons(
            codes=np.select(enough, [CODE["popular_in_program"], CODE["popular"]], CODE["available"]),
            because=np.full(picks.shape, -1, np.int32),
            supporters=np.select(enough, [in_program, overall], 0).astype(np.int32),
        )

    def strongest(
        self, citable: dict[str, Rows], picks: np.ndarray, drivers: Drivers, popular: Reasons
    ) -> Reasons:
        """For each pick, the best link of the kind that added most to its score; else its popularity."""
        firsts = first_positions(self.catalogue)
        codes = popular.codes.copy()
        because = popular.because.copy()
        to_beat = np.where(codes == CODE["available"], 0, np.maximum(drivers.get("popular", 0), 0))
        for name, held in citable.items():
            kind = self.reason_links[name]
            contested = np.where(drivers[name] > to_beat, picks, -1)
            link = strongest_links(held, rows_of(kind.links), kind.links.shape[1], contested)
            won = link >= 0
            to_beat = np.where(won, drivers[name], to_beat)
            codes[won] = kind.codes[link[won]]
            because[won] = firsts[kind.source] + kind.links.indices[link[won]]
        return Reasons(codes, because, np.where(because < 0, popular.supporters, 0))

    def _without(self, spent: np.ndarray, name: str, citable: Rows) -> Rows:
        """`spent` is students by places: the items that may no longer be cited, and -1."""
        first = first_positions(self.catalogue)[self.reason_links[name].source]
        return citable._replace(data=without_picks(citable, np.where(spent >= 0, spent - first, -1)))


def _citable(batch: StudentBatch, reason_links: ReasonLinks) -> Rows:
    """Students by the items that a reason may cite, each with its weight."""
    choices = batch.choices(reason_links.source)
    weighted = choices.recent(reason_links.decay)
    return weighted._replace(data=np.where(choices.state == State.FAILED, np.float32(0), weighted.data))


def _surplus(because: np.ndarray) -> np.ndarray:
    """The places whose cited item has been cited often enough at earlier places."""
    return (earlier_repeats(because) >= MOST_CITATIONS) & (because >= 0)
