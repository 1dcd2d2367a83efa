"""What the operator asks of one run."""

from datetime import date

from pydantic import BaseModel

from pipeline.data.schema import TARGETS
from pipeline.errors import BadInput, suggest


class Request(BaseModel, frozen=True):
    as_of: date
    model: str | None = None
    """As `--model` gave it: NAME for every target, or TARGET=NAME with commas between."""
    retune: bool = False
    accept_shrink: bool = False
    refresh: bool = False

    @property
    def named_models(self) -> dict[str, str]:
        """By target, the model that the operator wants published."""
        named: dict[str, str] = {}
        for part in self.model.split(",") if self.model else ():
            target, _, model = part.replace(" ", "").rpartition("=")
            if target and target not in TARGETS:
                raise BadInput(f'--model names the target "{target}". {suggest(target, TARGETS)}')
            named |= dict.fromkeys([target] if target else TARGETS, model)
        return named
