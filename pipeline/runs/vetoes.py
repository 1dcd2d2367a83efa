"""What rollbacks took back, which no later night may bring in unasked."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import BaseModel

from pipeline.models.registry import Recipe
from pipeline.runs.events import Fit
from pipeline.runs.journal import Event


class BarredFit(BaseModel, frozen=True):
    target: str
    recipe: Recipe
    fitted_on: list[str]


class Vetoes(Event, frozen=True):
    """The latest of these events is in force."""

    essential: ClassVar[bool] = True

    recipes: dict[str, list[Recipe]] = {}  # noqa: RUF012
    """By target, the recipes that may not compete."""
    fits: list[BarredFit] = []  # noqa: RUF012
    """A recipe that is allowed may still not be fitted on the data that spoilt it."""

    def bars(self, target: str, recipe: Recipe) -> bool:
        return any(_same(recipe, barred) for barred in self.recipes.get(target, []))

    def bars_fit(self, target: str, fit: Fit) -> bool:
        return any(_is_fit(barred, target, fit) for barred in self.fits)

    def adding(self, champions: Mapping[str, Fit]) -> Vetoes:
        others = self.lifting(champions)
        recipes = dict(others.recipes)
        fits = list(others.fits)
        for target, fit in champions.items():
            recipes[target] = [*recipes.get(target, []), fit.recipe]
            fits.append(BarredFit(target=target, recipe=fit.recipe, fitted_on=fit.fitted_on))
        return Vetoes(recipes=recipes, fits=fits)

    def lifting(self, champions: Mapping[str, Fit]) -> Vetoes:
        recipes = dict(self.recipes)
        fits = self.fits
        for target, fit in champions.items():
            if target in recipes:
                recipes[target] = [barred for barred in recipes[target] if not _same(barred, fit.recipe)]
            fits = [barred for barred in fits if not _is_fit(barred, target, fit)]
        return Vetoes(recipes=recipes, fits=fits)

    def differs_from(self, other: Vetoes) -> bool:
        return (self.recipes, self.fits) != (other.recipes, other.fits)


def _same(first: Recipe, second: Recipe) -> bool:
    return first.renewed() == second.renewed()


def _is_fit(barred: BarredFit, target: str, fit: Fit) -> bool:
    """The data is the same if the snapshot is, or the dataset: seats change only the first, and a new release
    only the second."""
    same_data = not set(barred.fitted_on).isdisjoint(fit.fitted_on)
    return barred.target == target and same_data and _same(barred.recipe, fit.recipe)
