"""RecTools' SASRec on a split's training rows."""

from benchmarks.environments import Arrays, call_once
from pipeline.models.training_set import TrainingSet

LEARNERS = 20_000
SETTINGS = {
    "n_blocks": 2,
    "n_heads": 2,
    "n_factors": 64,
    "session_max_len": 50,
    "dropout_rate": 0.2,
    "loss": "softmax",
    "lr": 0.001,
    "batch_size": 128,
}
"""The SASRec paper's shape for sparse data, with the full softmax that RecTools advises."""
EPOCHS = 30


def lists(training_set: TrainingSet, epochs: int = EPOCHS) -> Arrays:
    """Every student's top 20, so that the kept answer serves any sample of them."""
    rows = training_set.choices
    given = {"student": rows.student, "item": rows.item, "step": rows.age.max() - rows.age}
    given = {name: values.astype("int64") for name, values in given.items()}
    return call_once("rectools", "sasrec", **given, n=20, epochs=epochs, **SETTINGS)
