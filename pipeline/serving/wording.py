"""Reasons as a student reads them."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import Catalogue, Items
from pipeline.ranking.candidates import Priority
from pipeline.ranking.codes import REASONS
from pipeline.ranking.needs import RuleNames
from pipeline.ranking.reasons import CODE
from pipeline.serving.citations import first_positions
from pipeline.serving.lists import Lists

MODEL_PHRASES = {
    "taken_after": "Often taken after {name}",
    "taken_together": "Often chosen with {name}",
    "same_instructor": "Same instructor as {name}",
    "same_subject": "Same field as {name}",
    "same_department": "Same department as {name}",
    "similar_content": "Similar in content to {name}",
    "related_choice": "Often chosen by students who chose {name}",
    "popular_in_program": "{supporters:,} students in your programme have chosen {name}",
    "popular": "{supporters:,} students have chosen {name}",
    "available": "{name} is open to you",
}
"""`name` is the item that the reason cites, else the listed item."""


class Wording:
    """Items are numbered across all targets here, as in `Candidates.because`."""

    def __init__(self, catalogue: Catalogue, target: str) -> None:
        self.ids = pa.concat_arrays([items.ids for items in catalogue.items.values()])
        self.names = [name for items in catalogue.items.values() for name in _names(items)]
        firsts = first_positions(catalogue)
        self.first_item = firsts[target]
        self.first_major = firsts["major"]

    def columns(self, lists: Lists) -> dict[str, pa.Array]:
        """The reason of each listed item. A pin, a retake or a requirement is said before the model's."""
        listed = lists.items >= 0
        item = lists.items[listed] + self.first_item
        major = lists.major[listed]
        cited = lists.because[listed]
        model_code = lists.reason_codes[listed]

        pinned = lists.priority[listed] == Priority.PINNED
        retake = lists.retake[listed]
        critical = lists.critical[listed]
        counts = major >= 0
        # These say enough, and their items may not have been scored at all.
        decisive = pinned | retake | critical

        named = np.where(cited >= 0, cited, item)
        sentences = [
            _sentences(pinned, self._pin, item),
            _sentences(retake, self._retake, item, lists.retake_for[listed]),
            _sentences(critical, self._critical, item, pinned | retake),
            _sentences(counts, partial(self._requirement, lists.rules), major, lists.rule[listed]),
            _sentences(~decisive, self._model_reason, model_code, named, lists.supporters[listed]),
        ]
        said_first = [pinned, retake, critical, counts]
        their_codes = [CODE["pinned"], CODE["retake"], CODE["critical"], CODE["counts_toward_major"]]
        codes = np.select(said_first, their_codes, model_code)
        because = np.select(said_first, [-1, item, -1, major + self.first_major], cited)
        return {
            "reason_code": pa.array(REASONS).take(codes),
            "reason": pc.binary_join_element_wise(*sentences, ". ", null_handling="skip"),
            "because_of": named_by(self.ids, because),
        }

    def _pin(self, item: int) -> str:
        return f"Your adviser picked {self.names[item]} for you"

    def _retake(self, course: int, needed_for: int) -> str:
        if needed_for < 0:
            return f"You can take {self.names[course]} again"
        following = self.names[self.first_item + needed_for]
        return f"Take {self.names[course]} again: {following} needs a better grade in it"

    def _critical(self, course: int, already_named: int) -> str:
        if already_named:
            return "Putting it off would delay your degree"
        return f"Putting off {self.names[course]} would delay your degree"

    def _requirement(self, rules: RuleNames | None, major: int, rule: int) -> str:
        name = self.names[self.first_major + major]
        if rules is None or major not in rules.majors:
            return f"Counts toward {name}"
        if rule < 0:
            # The table of requirements lists it, but the audit has no use for it.
            return f"Part of {name}"
        title = rules.titles[rule].as_py()
        return f"Counts toward {name} ({title})" if title else f"Counts toward {name}"

    def _model_reason(self, code: int, item: int, supporters: int) -> str:
        phrase = MODEL_PHRASES[list(REASONS)[code]]
        return phrase.format(name=self.names[item], supporters=supporters)


def _names(items: Items) -> list[str]:
    """What to call each item. A title that several share, such as "Special Topics", gets the ID too."""
    names = items.names.to_pylist()
    bearers = Counter(names)
    return [
        name if bearers[name] == 1 else f"{name} ({item_id})"
        for name, item_id in zip(names, items.ids.to_pylist(), strict=True)
    ]


def named_by(ids: pa.Array, positions: np.ndarray) -> pa.Array:
    """The ID at each position; null at -1."""
    return ids.take(pa.array(positions, mask=positions < 0))


def _sentences(said: np.ndarray, write: Callable[..., str], *columns: np.ndarray) -> pa.Array:
    """`write` of each row's numbers, which are -1 or more. A row in which nothing is `said` is null."""
    # Millions of rows share a few thousand sentences, so each is written once.
    numbers = [column[said].astype(np.int64) + 1 for column in columns]
    sizes = [column.max(initial=0) + 1 for column in numbers]
    keys = np.ravel_multi_index(numbers, sizes)
    distinct_keys, which = np.unique(keys, return_inverse=True)
    distinct_rows = np.column_stack(np.unravel_index(distinct_keys, sizes)) - 1
    written = pa.array([write(*row) for row in distinct_rows.tolist()], pa.string())
    sentence = np.full(len(said), -1)
    sentence[said] = which
    return named_by(written, sentence)
