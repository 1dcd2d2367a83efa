"""LightGBM's trees as plain arrays: quick to evaluate, and stored without LightGBM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.kernels.trees import sum_leaves


@dataclass(frozen=True)
class Forest:
    """Arrays of trees by tests or by leaves, as `sum_leaves` reads them."""

    column: np.ndarray
    threshold: np.ndarray
    survivors: np.ndarray
    leaves: np.ndarray
    credit: np.ndarray
    """Features by trees by leaves: how far that feature's tests moved the value on the way to the leaf."""
    offset: float

    @classmethod
    def of(cls, booster: Any) -> "Forest":
        trees = booster.dump_model()["tree_info"]
        size = max(tree["num_leaves"] for tree in trees)
        tests, leaves = (len(trees), size - 1), (len(trees), size)
        forest = cls(
            np.zeros(tests, np.int32),
            np.full(tests, np.inf, np.float32),
            np.zeros(tests, np.uint32),
            np.zeros(leaves, np.float32),
            np.zeros((booster.num_feature(), *leaves), np.float32),
            offset=0,
        )
        for place, tree in enumerate(trees):
            forest._fill(place, tree["tree_structure"], 0)
        return forest

    def _fill(self, tree: int, node: dict[str, Any], first: int) -> int:
        """Enter a subtree whose leaves are numbered from `first`, and return the number after its last."""
        if "leaf_value" in node:
            self.leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = self._fill(tree, node["left_child"], first)
        stop = self._fill(tree, node["right_child"], middle)
        test, limit = node["split_index"], np.float32(node["threshold"])
        self.column[tree, test] = node["split_feature"]
        # Rounded down, the threshold splits single-precision features exactly as the double does.
        self.threshold[tree, test] = (
            limit if float(limit) <= node["threshold"] else np.nextafter(limit, np.float32(-np.inf))
        )
        self.survivors[tree, test] = 0xFFFFFFFF ^ ((1 << middle) - (1 << first))
        for child, under in (
            (node["left_child"], slice(first, middle)),
            (node["right_child"], slice(middle, stop)),
        ):
            moved = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
            self.credit[node["split_feature"], tree, under] += moved
        return stop

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The log-odds for features laid out [feature, ...]."""
        return self._sum(features, self.leaves[None])[0] + np.float32(self.offset)

    def credited(self, features: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
        """For each group, a mask over the features, the part of the log-odds that it is credited with."""
        return self._sum(features, np.array([self.credit[group].sum(axis=0) for group in groups]))

    def _sum(self, features: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(features).reshape(len(features), features[0].size)
        return sum_leaves(flat, self.column, self.threshold, self.survivors, leaves).reshape(
            len(leaves), *features.shape[1:]
        )
