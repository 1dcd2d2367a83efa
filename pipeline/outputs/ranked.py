"""The checks that every table of ranked lists shares."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ids import positions
from pipeline.outputs.table import Faults


def ranked_list_faults(table: pa.Table, owner: str, item: str, score: str) -> Faults:
    """`table` is sorted by its `owner` column and by rank."""
    if not len(table):
        return
    ranks = table["rank"].to_numpy()
    scores = table[score].to_numpy()
    same_list = np.asarray(pc.equal(table[owner][1:], table[owner][:-1]), bool)
    expected_ranks = np.append(1, np.where(same_list, ranks[:-1] + 1, 1))
    yield "ranks do not run 1, 2, 3…", ranks != expected_ranks
    yield f"{score} rises with rank", same_list & (scores[1:] > scores[:-1])

    item_ids = table[item].unique().sort()
    items = positions(table[item], item_ids)
    list_number = np.cumsum(ranks == 1, dtype=np.int64)
    pairs = np.sort(list_number * len(item_ids) + items)
    yield f"a list repeats a {item}", pairs[1:] == pairs[:-1]
    tied = same_list & (scores[1:] == scores[:-1])
    yield f"a tie is not broken by {item}", tied & (items[1:] < items[:-1])
