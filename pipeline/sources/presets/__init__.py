"""Ready mappings for standard exports. A table's own settings are laid over them."""

from pipeline.sources.config import TableMapping
from pipeline.sources.findings import Finding
from pipeline.sources.presets.canvas import canvas
from pipeline.sources.presets.oneroster import oneroster
from pipeline.sources.readers.opening import Sources

_MERGED = {"columns", "values", "lookups", "where_not"}


def mappings(sources: Sources, findings: list[Finding]) -> dict[str, TableMapping]:
    config = sources.config
    if config.preset is None:
        return dict(config.tables)
    preset = oneroster(sources, findings) if config.preset == "oneroster" else canvas(sources)
    tables = {name: TableMapping.model_validate(mapping) for name, mapping in preset.items()}
    for name, own in config.tables.items():
        if name not in tables or own.source or own.query or own.rows is not None:
            tables[name] = own
            continue
        changes = {setting: getattr(own, setting) for setting in own.model_fields_set}
        for setting in changes.keys() & _MERGED:
            changes[setting] = getattr(tables[name], setting) | changes[setting]
        tables[name] = tables[name].model_copy(update=changes)
    return tables


def recognise(sources: Sources) -> str | None:
    if not sources.open().has("enrollments"):
        return None
    columns = sources.peek(
        "enrollments", "classSourcedId", "userSourcedId", "user_id", "role", "role_id"
    ).keys()
    if {"classSourcedId", "userSourcedId"} <= columns:
        return "oneroster"
    return "canvas" if "user_id" in columns and columns & {"role", "role_id"} else None
