"""What a run's folder says about itself."""

import json
from datetime import UTC, date, datetime

from pydantic import BaseModel, ConfigDict, Field

from pipeline.errors import Damaged, check_format

FORMAT = 2
RUN_ID = r"^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}$"


class Served(BaseModel):
    """The model behind one target's table."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    model: str
    model_version: str


class Manifest(BaseModel):
    """Publishing fills in `folder`, `rows` and `previous_run_id`."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    run_id: str = Field(pattern=RUN_ID)
    as_of: date
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    folder: str = ""
    mlflow_run_id: str | None
    snapshot: str
    top_n: int
    term_id: str | None = None
    targets: dict[str, Served]
    skipped: dict[str, str] = Field(default_factory=dict)
    rows: dict[str, int] = Field(default_factory=dict)
    previous_run_id: str | None = None

    @classmethod
    def parse(cls, text: str | bytes) -> Manifest:
        try:
            fields = json.loads(text)
            check_format("A published run", fields["format"], FORMAT)
            return cls.model_validate(fields)
        except ValueError, KeyError, TypeError:
            raise Damaged("A manifest is damaged.") from None

    def text(self) -> str:
        return self.model_dump_json(indent=2)

    def same_run(self, other: Manifest | None) -> bool:
        """True of a run's copies in other destinations, and false of a later run that reuses its ID."""
        return other is not None and (other.run_id, other.created_at) == (self.run_id, self.created_at)
