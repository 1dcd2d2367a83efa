"""What an evaluation found. Nothing here names a student, so all of it may be logged."""

from typing import Any

from pydantic import BaseModel


class Estimate(BaseModel):
    mean: float
    spread: float = 0.0
    """The standard deviation over folds."""
    low: float | None = None
    high: float | None = None
    """The 95% bootstrap interval over students, where the metric is a mean over students."""
    folds: list[float] = []


class Result(BaseModel):
    """One recipe on one target."""

    model: str
    settings: dict[str, Any]
    tuned: dict[str, Any] = {}
    metrics: dict[str, Estimate]
    """By name, such as `kfold/f1_at_10`, `kfold/rmse` and `next/new_students/ndcg_at_10`."""


class Verdict(BaseModel):
    """The promotion gate's decision for one target."""

    winner: str
    """A key of the target's results."""
    incumbent: str | None = None
    challenger: str | None = None
    named: str | None = None
    """The model that the operator asked for."""
    promoted: bool
    metric: str
    gain: Estimate | None = None
    """The challenger's lead over the incumbent, paired by student."""
    reason: str


class ComparisonResult(BaseModel):
    """Every recipe on one target, by label: the model's name, or `incumbent` for a champion whose
    settings differ from tonight's."""

    results: dict[str, Result]
    verdict: Verdict | None = None
