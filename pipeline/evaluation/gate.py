"""The promotion rule. It compares recipes on tonight's split, never weights on rows that they have seen."""

from collections.abc import Collection

from pipeline.evaluation.comparison import Outcome
from pipeline.evaluation.results import Estimate, Result, Verdict

BASELINE = "popular"


def decide(
    outcome: Outcome,
    results: dict[str, Result],
    incumbent: str | None,
    pinned: str | None,
    barred: Collection[str] = (),
) -> Verdict:
    """A challenger must be clearly better than the incumbent, unless the operator has named it. Nothing
    that is clearly worse than the baseline wins."""

    def verdict(winner: str, challenger: str | None, reason: str, gain: Estimate | None = None) -> Verdict:
        return Verdict(
            winner=winner,
            incumbent=incumbent,
            challenger=challenger,
            promoted=winner != incumbent,
            metric=outcome.metric,
            gain=gain,
            reason=reason,
        )

    def sound(label: str) -> bool:
        return (outcome.lead(label, BASELINE).high or 0) >= 0

    runners = [
        label
        for label, recipe in outcome.contest.recipes.items()
        if recipe.publishable and label not in barred
    ]
    ranked = sorted(
        (label for label in runners if label != incumbent),
        key=lambda label: -results[label].metrics[outcome.metric].mean,
    )
    if pinned:
        if sound(pinned):
            return verdict(pinned, pinned, f"{pinned} was named with --model.")
        kept = incumbent if incumbent and sound(incumbent) else BASELINE
        return verdict(
            kept,
            pinned,
            f"{pinned} was rejected: it is clearly worse than {BASELINE}.",
            outcome.lead(pinned, BASELINE),
        )
    challenger = next(filter(sound, ranked), None if incumbent else BASELINE)
    if incumbent is None:
        assert challenger
        return verdict(challenger, challenger, f"{challenger} scored best, and there was no champion.")
    if not sound(incumbent):
        winner = challenger or BASELINE
        return verdict(
            winner,
            winner,
            f"The champion, {incumbent}, is clearly worse than {BASELINE}.",
            outcome.lead(winner, incumbent),
        )
    if challenger is None:
        return verdict(incumbent, None, f"{incumbent} stays: it has no sound challenger.")
    gain = outcome.lead(challenger, incumbent)
    numbers = f"{gain.mean:+.4f} in {outcome.metric}, 95% interval {gain.low:+.4f} to {gain.high:+.4f}"
    if results[challenger].model == results[incumbent].model and gain.low == gain.high == 0:
        return verdict(
            challenger, challenger, f"The changed settings make no difference to {challenger} here.", gain
        )
    if (gain.low or 0) > 0:
        return verdict(
            challenger, challenger, f"{challenger} is clearly better than {incumbent}: {numbers}.", gain
        )
    return verdict(
        incumbent, challenger, f"{incumbent} stays; {challenger} is not clearly better: {numbers}.", gain
    )
