"""Ready mappings for standard exports and student systems. A table's own settings are laid over them."""

from pipeline.sources.config import TableMapping
from pipeline.sources.findings import Finding
from pipeline.sources.presets import banner, canvas, oneroster, peoplesoft, sds
from pipeline.sources.readers.opening import Sources

# In the order in which they are recognised. School Data Sync 2.1 would pass for OneRoster.
_PRESETS = {"banner": banner, "peoplesoft": peoplesoft, "sds": sds, "oneroster": oneroster, "canvas": canvas}
_ADDED_TO = {"columns", "lookups", "where_not"}


def mappings(sources: Sources, findings: list[Finding]) -> dict[str, TableMapping]:
    """The mapping of each table that the preset or the settings name."""
    config = sources.config
    if config.preset is None:
        return dict(config.tables)
    preset = _PRESETS[config.preset].tables(sources, findings)
    tables = {name: TableMapping.model_validate(mapping) for name, mapping in preset.items()}
    for name, own in config.tables.items():
        stands_alone = name not in tables or _has_another_origin(own, tables[name])
        tables[name] = own if stands_alone else _overlaid(tables[name], own)
    return tables


def _has_another_origin(own: TableMapping, preset: TableMapping) -> bool:
    """A `table` may rename one of an export's files, but it replaces what a preset makes itself."""
    is_made = preset.query or preset.rows is not None
    return bool(own.source or own.query or own.rows is not None or (own.table and is_made))


def _overlaid(preset: TableMapping, own: TableMapping) -> TableMapping:
    changes = {setting: getattr(own, setting) for setting in own.model_fields_set}
    for setting in changes.keys() & _ADDED_TO:
        changes[setting] = getattr(preset, setting) | changes[setting]
    changes["values"] = {
        column: preset.values.get(column, {}) | own.values.get(column, {})
        for column in {*preset.values, *own.values}
    }
    return preset.model_copy(update=changes)


def recognise(sources: Sources) -> str | None:
    """The preset that fits the source, if any does."""
    return next((name for name, preset in _PRESETS.items() if preset.fits(sources)), None)
