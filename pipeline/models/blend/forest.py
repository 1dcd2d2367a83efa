"""LightGBM's trees as plain arrays: quick to evaluate, and stored without LightGBM."""

from dataclasses import dataclass, replace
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
    def of(cls, booster: Any) -> Forest:
        trees = booster.dump_model()["tree_info"]
        size = max(tree["num_leaves"] for tree in trees)
        tests = (len(trees), size - 1)
        leaves = (len(trees), size)
        forest = cls(
            column=np.zeros(tests, np.int32),
            threshold=np.full(tests, np.inf, np.float32),
            survivors=np.zeros(tests, np.uint32),
            leaves=np.zeros(leaves, np.float32),
            credit=np.zeros((booster.num_feature(), *leaves), np.float32),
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
        test = node["split_index"]
        self.column[tree, test] = node["split_feature"]
        self.threshold[tree, test] = _rounded_down(node["threshold"])
        left_leaves = (1 << middle) - (1 << first)
        self.survivors[tree, test] = 0xFFFFFFFF ^ left_leaves
        credit = self.credit[node["split_feature"], tree]
        credit[first:middle] += _value(node["left_child"]) - _value(node)
        credit[middle:stop] += _value(node["right_child"]) - _value(node)
        return stop

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The log-odds for features laid out [feature, ...]."""
        return self._sum(features, self.leaves[None])[0] + np.float32(self.offset)

    def scaled(self, slope: float) -> Forest:
        factor = np.float32(slope)
        return replace(
            self, leaves=self.leaves * factor, credit=self.credit * factor, offset=self.offset * slope
        )

    def credited(self, features: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
        """For each group, a mask over the features, the part of the log-odds that it is credited with."""
        return self._sum(features, np.array([self.credit[group].sum(axis=0) for group in groups]))

    def _sum(self, features: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(features).reshape(len(features), features[0].size)
        sums = sum_leaves(flat, self.column, self.threshold, self.survivors, leaves)
        return sums.reshape(len(leaves), *features.shape[1:])


def _value(node: dict[str, Any]) -> float:
    return node["leaf_value"] if "leaf_value" in node else node["internal_value"]


def _rounded_down(threshold: float) -> np.float32:
    """Rounded down, a threshold splits single-precision features exactly as the double does."""
    nearest = np.float32(threshold)
    return nearest if float(nearest) <= threshold else np.nextafter(nearest, np.float32(-np.inf))
