"""The presets' settings: what differs from one installation to the next."""

from typing import Literal

from pipeline.config import Config

Preset = Literal["oneroster", "canvas", "sds"]


class OneRoster(Config):
    course_id: Literal["auto", "code", "sourcedId"] = "auto"
    """What identifies a course, also in School Data Sync 2.1. With `auto`, it is the course code if the
    export repeats courses for each school year."""
