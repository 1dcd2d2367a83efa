"""What is published about the courses themselves. It comes from FKGCF, whichever model is the champion."""

import numpy as np

from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.measuring import StoredDataset
from pipeline.models.fkgcf.model import Fkgcf, FkgcfConfig, Similar, item_vectors, similar_items
from pipeline.store import step_name


def similar_courses(dataset: StoredDataset, comparison: Comparison, n: int) -> Similar:
    """Each course's `n` nearest. `comparison` is the course target's."""
    recipe = comparison.recipes[Fkgcf.name]

    def compute() -> Similar:
        return similar_items(recipe.on(dataset.training_set("course")), n)

    return dataset.context.store.keep(step_name("similar", dataset.key, recipe, n), Similar, compute)


def course_vectors(dataset: StoredDataset, comparison: Comparison) -> np.ndarray:
    """A unit vector for each course, or zeros where nothing is known of it."""
    config = FkgcfConfig.model_validate(comparison.recipes[Fkgcf.name].settings[Fkgcf.name])
    return item_vectors(dataset.training_set("course"), config)
