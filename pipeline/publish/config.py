"""Where the tables go, besides the work folder."""

from pydantic import Field, SecretStr, field_validator

from pipeline.config import Config

SQL_FORMS = "Give postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."


class Publishing(Config):
    sql: SecretStr | None = None
    """A PostgreSQL or SQLite database that also gets the tables, as a SQLAlchemy URL."""
    sql_schema: str = Field("nextterm", min_length=1, max_length=63)
    """The PostgreSQL schema for the tables, created if it is missing. SQLite has no schemas."""
    object_storage: str | None = None
    """A folder that also gets the tables, as an fsspec URL such as `s3://bucket/nextterm`. Credentials come
    from the environment."""
    keep_runs: int = Field(14, ge=1)
    """How many of the newest runs pruning keeps. It also keeps the current run and the one before it."""

    @field_validator("sql")
    @classmethod
    def _supported(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        from sqlalchemy import exc, make_url

        try:
            parsed = make_url(url.get_secret_value())
        except exc.ArgumentError, ValueError:
            raise ValueError(SQL_FORMS) from None
        backend = parsed.get_backend_name()
        in_memory = backend == "sqlite" and parsed.database in (None, "", ":memory:")
        if in_memory or backend not in ("postgresql", "postgres", "sqlite"):
            raise ValueError(SQL_FORMS)
        if "@" in f"{parsed.host}{parsed.database}" and backend != "sqlite":
            # The end of the password would be taken for the host, and shown in messages.
            raise ValueError("Write an @ in the password as %40.")
        return url

    @field_validator("object_storage")
    @classmethod
    def _reachable(cls, url: str | None) -> str | None:
        if url is not None:
            import fsspec

            if not url.strip():
                raise ValueError("Give a URL such as s3://bucket/nextterm, or leave the setting out.")
            protocol = fsspec.core.split_protocol(url)[0] or "file"
            if protocol not in fsspec.available_protocols():
                raise ValueError(
                    f'"{protocol}" is not a kind of storage. Give a URL such as s3://bucket/nextterm.'
                )
        return url
