"""What needs a person's attention, though the night went on."""

from pydantic import BaseModel


class Alert(BaseModel, frozen=True):
    code: str
    message: str
