"""The model registry: one model for each target, and its aliases."""

import logging
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pipeline.tracking.environment  # noqa: F401

# isort: split
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from pipeline.data.schema import TARGETS
from pipeline.tracking.bundle import ABOUT, Bundle
from pipeline.tracking.logged_model import as_default, log_model
from pipeline.tracking.runs import Tracker, unless_it_exists

log = logging.getLogger(__name__)

CHAMPION = "champion"
USED_BY = "used_by."
"""With a work folder's mark, the tag that keeps another folder from pruning a version that both use."""


def registered_name(tracker: Tracker, target: str) -> str:
    """The name of the target's registered model."""
    return f"{tracker.config.model_prefix}-{target}"


def find(tracker: Tracker, target: str, content: str) -> ModelVersion | None:
    """The first version that holds this content, if any does."""
    wanted = f"name = '{registered_name(tracker, target)}' and tags.content = '{content}'"
    found = tracker.client.search_model_versions(wanted, max_results=1, order_by=["version_number ASC"])
    return found[0] if found else None


def register(tracker: Tracker, run: str, target: str, content: str, make: Callable[[], Bundle]) -> str:
    """The version that holds this content. It is new only if none does, whatever was cut short before."""
    client = tracker.client
    name = registered_name(tracker, target)
    description = f"Ranks {TARGETS[target].catalogue} for a student's record."
    with unless_it_exists():
        client.create_registered_model(name, description=description)
    version = find(tracker, target, content)
    if version:
        _mark_as_used(tracker, version)
        if "ready" in version.tags:
            return str(version.version)

    bundle = make()
    with tempfile.TemporaryDirectory(dir=tracker.workdir, prefix=".model-") as scratch:
        folder = Path(scratch, "nextterm")
        bundle.write(folder)
        version = version or _create_version(tracker, run, name, content, bundle, folder)
        # Only now is the version's number known, which the model puts in its answers.
        stamp = replace(bundle.stamp, model_version=str(version.version))
        replace(bundle, stamp=stamp).write_about(folder)
        with as_default(tracker.uri):
            client.log_model_artifact(version.tags["logged_model"], str(folder / ABOUT), "artifacts/nextterm")
    client.set_model_version_tag(name, version.version, "ready", "true")
    return str(version.version)


def point(tracker: Tracker, target: str, alias: str, model_version: str) -> None:
    """Move an alias to a version."""
    tracker.client.set_registered_model_alias(registered_name(tracker, target), alias, model_version)


def claim(tracker: Tracker, target: str) -> None:
    """Note that this work folder moves the aliases, with a warning if another did so last."""
    name = registered_name(tracker, target)
    owner = tracker.client.get_registered_model(name).tags.get("site")
    if owner == tracker.site:
        return
    if owner:
        log.warning(
            "Another work folder set the aliases of %s last. If both are in use, give each its own "
            "mlflow.model_prefix.",
            name,
        )
    tracker.client.set_registered_model_tag(name, "site", tracker.site)


def prune(tracker: Tracker, needed: Mapping[str, Collection[str]]) -> int:
    """Delete the versions that only this work folder used, and that neither it nor any alias needs.

    `needed` gives the version numbers to keep, by target. Returns how many versions went.
    """
    deleted = 0
    for target in TARGETS:
        name = registered_name(tracker, target)
        versions = _all_pages(partial(tracker.client.search_model_versions, f"name = '{name}'"))
        if versions:
            kept = _prune_versions(tracker, name, versions, needed.get(target, ()))
            _prune_files(tracker, name, kept)
            deleted += len(versions) - len(kept)
    return deleted


def _create_version(
    tracker: Tracker, run: str, name: str, content: str, bundle: Bundle, folder: Path
) -> ModelVersion:
    model_id = log_model(tracker, run, bundle, folder, {"site": tracker.site, "registered_as": name})
    tags = {
        "content": content,
        "model": bundle.serving_model.fitted_model.name,
        "as_of": str(bundle.stamp.as_of),
        "logged_model": model_id,
        USED_BY + tracker.site: "true",
    }
    with as_default(tracker.uri):
        return tracker.client.create_model_version(name, f"models:/{model_id}", run, tags, model_id=model_id)


def _mark_as_used(tracker: Tracker, version: ModelVersion) -> None:
    our_tag = USED_BY + tracker.site
    if our_tag not in version.tags:
        tracker.client.set_model_version_tag(version.name, version.version, our_tag, "true")


def _prune_versions(
    tracker: Tracker, name: str, versions: list[ModelVersion], needed: Collection[str]
) -> list[ModelVersion]:
    """Give up each version that is not needed. Returns those that stay, for us or for another folder."""
    client = tracker.client
    our_tag = USED_BY + tracker.site
    aliased = {str(number) for number in client.get_registered_model(name).aliases.values()}
    kept = []
    for version in versions:
        users = {tag for tag in version.tags if tag.startswith(USED_BY)}
        if str(version.version) in needed:
            # A copied work folder needs versions that the original registered.
            _mark_as_used(tracker, version)
        elif str(version.version) not in aliased and our_tag in users:
            if users == {our_tag}:
                client.delete_model_version(name, version.version)
                continue
            client.delete_model_version_tag(name, version.version, our_tag)
        kept.append(version)
    return kept


def _prune_files(tracker: Tracker, name: str, kept: list[ModelVersion]) -> None:
    """Delete our logged models that no version holds, as those of a registration that was killed."""
    client = tracker.client
    in_use = {version.tags.get("logged_model") for version in kept}
    ours = f"tags.site = '{tracker.site}' AND tags.registered_as = '{name}'"
    for model in _all_pages(partial(client.search_logged_models, [tracker.experiment], ours)):
        if model.model_id not in in_use:
            get_artifact_repository(model.artifact_location, tracker.uri).delete_artifacts()
            client.delete_logged_model(model.model_id)


def _all_pages(search: Callable[..., Any]) -> list[Any]:
    page = search()
    found = list(page)
    while page.token:
        page = search(page_token=page.token)
        found += page
    return found
