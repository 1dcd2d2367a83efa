"""The base of every part's settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from pipeline.errors import suggest


class Config(BaseModel):
    """Frozen and typed. The docstring under each field becomes its line in the settings reference."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f'"{name}" is not a setting. {suggest(str(name), cls.model_fields)}')
        return given
