"""nextterm: nightly course, activity and major recommendations."""

__version__ = "0.2.0"
