"""The names under which a comparison's figures appear in MLflow."""

from collections.abc import Mapping

from pipeline.evaluation.results import Estimate, Verdict


def is_overall(metric: str) -> bool:
    """Whether a metric is over all students, as `next/ndcg_at_10` is. A slice has one more part."""
    return metric.count("/") == 1


def model_metrics(estimates: Mapping[str, Estimate]) -> dict[str, float | list[float]]:
    """For a model's own run: each mean, each fold as a step, and NDCG's interval."""
    metrics: dict[str, float | list[float]] = {}
    for name, estimate in estimates.items():
        metrics[name] = estimate.mean
        if estimate.folds:
            metrics[f"spread/{name}"] = estimate.spread
            metrics[f"folds/{name}"] = estimate.folds
        if "ndcg" in name and estimate.low is not None and estimate.high is not None:
            metrics[f"low/{name}"] = estimate.low
            metrics[f"high/{name}"] = estimate.high
    return metrics


def verdict_metrics(target: str, champion: Mapping[str, Estimate], verdict: Verdict) -> dict[str, float]:
    """For the night's run: the champion's figures, and the challenger's lead."""
    metrics = {f"{target}/{name}": estimate.mean for name, estimate in champion.items() if is_overall(name)}
    if verdict.gain:
        for name, value in verdict.gain.model_dump(include={"mean", "low", "high"}).items():
            metrics[f"{target}/gate/gain_{name}"] = value
    metrics[f"{target}/gate/promoted"] = verdict.promoted
    return metrics
