"""Models and the gate's decisions, for a reader who has no docs at hand."""

from typing import NamedTuple

from pipeline.evaluation.results import ComparisonResult


class ModelWords(NamedTuple):
    title: str
    line: str


MODELS = {
    "popular": ModelWords(
        "Most popular", "Suggests what most students of the same programme and year chose."
    ),
    "itemknn": ModelWords("Similar choices", "Suggests what is often chosen with the student's own choices."),
    "userknn": ModelWords(
        "Similar students", "Suggests what the most similar students chose. For comparison only."
    ),
    "ease": ModelWords("EASE", "Learns how much each earlier choice speaks for or against each item."),
    "transitions": ModelWords(
        "What comes next", "Suggests what students usually take after the latest choices."
    ),
    "fkgcf": ModelWords(
        "FKGCF", "Adds what is known of the items, such as their teachers, to who chose them."
    ),
    "when": ModelWords("WHEN", "Learns from the network of students, courses, majors and activities."),
    "blend": ModelWords("Blend", "Weighs the other models' suggestions against each other."),
}


def words_for(model: str) -> ModelWords:
    return MODELS.get(model, ModelWords(model, ""))


def title_of(label: str, comparison: ComparisonResult) -> str:
    title = words_for(comparison.results[label].model).title
    return f"{title}, with its earlier settings" if label == "incumbent" else title


def why_it_won(comparison: ComparisonResult) -> str:
    """One sentence, with no figure. The verdict's own reason has those."""
    verdict = comparison.verdict
    assert verdict
    winner = title_of(verdict.winner, comparison)
    if verdict.named == verdict.winner:
        return f"{winner} was asked for by name."
    if verdict.named:
        named = title_of(verdict.named, comparison)
        return f"{named} was asked for, but did worse than suggesting what is popular."
    if verdict.challenger is None:
        return f"{winner} is used, since no other model could be shown to do better."
    if verdict.incumbent is None:
        return f"{winner} did best at guessing choices that were hidden from it."
    if verdict.promoted:
        return f"{winner} takes over from {title_of(verdict.incumbent, comparison)}."
    return f"{winner} stays, since no other model did clearly better."


def hits_in_words(comparison: ComparisonResult) -> str:
    """How often the winner's list held something that the student then chose, beside the baseline's."""
    verdict = comparison.verdict
    assert verdict
    metric = verdict.metric.replace("ndcg", "hit_rate")
    rates = {label: result.metrics[metric].mean for label, result in comparison.results.items()}
    sentence = f"In a test, {rates[verdict.winner]:.0%} of its lists held something that the student chose"
    if verdict.winner == "popular" or "popular" not in rates:
        return f"{sentence}."
    return f"{sentence}, against {rates['popular']:.0%} for the most popular items."
