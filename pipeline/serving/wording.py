"""Reasons as a student reads them."""

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.ranking.codes import REASONS

PHRASES = {
    "taken_after": "Often taken after {}",
    "taken_together": "Often chosen with {}",
    "same_instructor": "Same instructor as {}",
    "same_subject": "Same field as {}",
    "same_department": "Same department as {}",
    "similar_content": "Similar in content to {}",
    "counts_toward_major": "Counts toward your major, {}",
    "related_choice": "Often chosen by students who chose {}",
    "retake": "You can take {} again",
    "popular_in_program": "Popular in your programme",
    "popular": "Popular with other students",
    "available": "Open to you",
}


class Wording:
    """A reason names an item by its place among the items of all targets, in the catalogue's order."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.ids = pa.concat_arrays([items.ids for items in catalogue.items.values()])
        self.names = pa.concat_arrays([items.names for items in catalogue.items.values()])
        self.codes = pa.array(REASONS)

    def columns(self, codes: np.ndarray, because: np.ndarray) -> dict[str, pa.Array]:
        # Millions of rows share a few thousand sentences.
        pairs, which = np.unique(because * len(REASONS) + codes, return_inverse=True)
        named, coded = np.divmod(pairs, len(REASONS))
        names = self.names.take(np.maximum(named, 0)).to_pylist()
        phrases = (PHRASES[code] for code in self.codes.take(coded).to_pylist())
        sentences = pa.array(
            [phrase.format(name) for phrase, name in zip(phrases, names, strict=True)], pa.string()
        )
        return {
            "reason_code": self.codes.take(codes),
            "reason": sentences.take(which),
            "because_of": self.ids.take(pa.array(because, mask=because < 0)),
        }
