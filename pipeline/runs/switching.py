"""Making a run current: its tables in every destination, and its models behind the aliases."""

from pipeline.errors import BadInput
from pipeline.outputs.manifest import Manifest
from pipeline.runs.events import Registered, Switched
from pipeline.runs.run import Run


def check_can_switch(run: Run) -> Manifest:
    """That its tables are whole, and `champion` can follow them. With MLflow down, the tables wait too."""
    from pipeline.tracking import registry

    manifest = run.workspace.publisher.check_whole(run.run_id)
    with run.workspace.tracker.connected() as tracker:
        for target, champion in run.need(Registered).champions.items():
            # A version's number alone means nothing in another registry.
            found = registry.find(tracker, target, champion.content)
            if found is None or str(found.version) != champion.version:
                raise BadInput(
                    f"MLflow no longer has version {champion.version} of the {target} model, which run "
                    f"{run.run_id} used. Check which MLflow is set, or choose another run."
                )
    return manifest


def switch(run: Run, manifest: Manifest, other_aliases: bool) -> None:
    """`manifest` is what `check_can_switch` gave. A destination that is down holds up nothing else."""
    try:
        run.workspace.publisher.switch(manifest)
    finally:
        if run.is_current:
            run.record(Switched())
            _move_aliases(run, other_aliases)


def _move_aliases(run: Run, other_aliases: bool) -> None:
    from pipeline.tracking import registry

    registered = run.need(Registered)
    with run.workspace.tracker.connected() as tracker:
        for target, champion in registered.champions.items():
            registry.claim(tracker, target)
            registry.point(tracker, target, registry.CHAMPION, champion.version)
            for alias, version in registered.aliases[target].items() if other_aliases else ():
                registry.point(tracker, target, alias, version)
