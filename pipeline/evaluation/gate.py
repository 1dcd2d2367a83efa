"""The promotion rule. It compares recipes on tonight's split, never weights on rows that they have seen."""

from collections.abc import Collection
from dataclasses import dataclass

from pipeline.evaluation.comparison import Outcome
from pipeline.evaluation.results import Estimate, Result, Verdict

BASELINE = "popular"
FEWEST_TO_DECIDE = 20
"""Among fewer students, which recipe comes first is luck."""


def decide(
    outcome: Outcome,
    results: dict[str, Result],
    incumbent: str | None,
    pinned: str | None,
    barred: Collection[str] = (),
) -> Verdict:
    """A challenger must be clearly better than the incumbent, unless the operator has named it. Nothing
    that is clearly worse than the baseline wins."""
    gate = _Gate(outcome, results, incumbent)
    if pinned:
        return gate.on_named(pinned)
    if outcome.deciding_students < FEWEST_TO_DECIDE:
        return gate.on_too_few()
    challenger = gate.best_challenger(barred)
    if incumbent is None:
        winner = challenger or BASELINE
        return gate.verdict(winner, winner, f"{winner} scored best, and there was no champion.")
    if not gate.is_sound(incumbent):
        winner = challenger or BASELINE
        reason = f"The champion, {incumbent}, is clearly worse than {BASELINE}."
        return gate.verdict(winner, winner, reason, outcome.lead(winner, incumbent))
    if challenger is None:
        return gate.verdict(incumbent, None, f"{incumbent} stays: it has no sound challenger.")
    return gate.between(challenger, incumbent)


@dataclass(frozen=True)
class _Gate:
    outcome: Outcome
    results: dict[str, Result]
    incumbent: str | None

    def is_sound(self, label: str) -> bool:
        """Whether it is not clearly worse than the baseline."""
        return (self.outcome.lead(label, BASELINE).high or 0) >= 0

    def best_challenger(self, barred: Collection[str]) -> str | None:
        labels = [
            label
            for label, recipe in self.outcome.comparison.recipes.items()
            if recipe.publishable and label not in barred and label != self.incumbent
        ]
        best_first = sorted(labels, key=lambda label: -self.results[label].metrics[self.outcome.metric].mean)
        return next(filter(self.is_sound, best_first), None)

    def on_named(self, named: str) -> Verdict:
        if self.is_sound(named):
            return self.verdict(named, named, f"{named} was named with --model.")
        reason = f"{named} was rejected: it is clearly worse than {BASELINE}."
        if self.incumbent and not self.is_sound(self.incumbent):
            return self.verdict(BASELINE, named, reason, self.outcome.lead(BASELINE, self.incumbent))
        return self.verdict(self.incumbent or BASELINE, named, reason, self.outcome.lead(named, BASELINE))

    def on_too_few(self) -> Verdict:
        kept = self.incumbent or BASELINE
        reason = (
            f"{kept} is used: only {self.outcome.deciding_students} students could be measured, and choosing "
            f"between models needs {FEWEST_TO_DECIDE}."
        )
        return self.verdict(kept, None, reason)

    def between(self, challenger: str, incumbent: str) -> Verdict:
        gain = self.outcome.lead(challenger, incumbent)
        same_model = self.results[challenger].model == self.results[incumbent].model
        if same_model and gain.low == gain.high == 0:
            reason = f"The changed settings make no difference to {challenger} here."
            return self.verdict(challenger, challenger, reason, gain)
        numbers = (
            f"{gain.mean:+.4f} in {self.outcome.metric}, 95% interval {gain.low:+.4f} to {gain.high:+.4f}"
        )
        if (gain.low or 0) > 0:
            reason = f"{challenger} is clearly better than {incumbent}: {numbers}."
            return self.verdict(challenger, challenger, reason, gain)
        reason = f"{incumbent} stays; {challenger} is not clearly better: {numbers}."
        return self.verdict(incumbent, challenger, reason, gain)

    def verdict(
        self, winner: str, challenger: str | None, reason: str, gain: Estimate | None = None
    ) -> Verdict:
        return Verdict(
            winner=winner,
            incumbent=self.incumbent,
            challenger=challenger,
            promoted=winner != self.incumbent,
            metric=self.outcome.metric,
            gain=gain,
            reason=reason,
        )
