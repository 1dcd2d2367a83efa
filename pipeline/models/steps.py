"""The expensive steps that a model declares, so that a night can compute them ahead of its fits."""

from typing import Any, Literal

from pydantic import BaseModel

Stage = Literal["walks", "embedding", "transe", "similarity"]


class Step(BaseModel, frozen=True):
    """One job whose result goes to the cache. A fit that finds no result computes it by itself."""

    name: str
    """Steps of one name are the same work, whichever split or target asked for them."""
    stage: Stage
    part: str | None = None
    """The metapath, in the stages that have a task for each."""
    block: int = 0
    """Which piece of the work, where it is split among workers."""
    size: int = 1
    """Larger steps start first, so that no core is left with a long one at the end."""
    model: str
    settings: dict[str, Any]
    target: str
    path: tuple[str, ...] = ()
    """The splits that lead to the rows that the step reads."""
