"""From the source to a checked snapshot."""

from pipeline.packing import digest
from pipeline.runs import erasure, mlflow_run
from pipeline.runs.comparisons import check_named_models
from pipeline.runs.events import Extracted
from pipeline.runs.intake import baseline_name, take_in
from pipeline.runs.run import Run, all_runs
from pipeline.runs.stages.prune import prune_files


def extract(run: Run) -> None:
    workspace = run.workspace
    check_named_models(run.settings, run.request)
    erasure.finish_erasing(workspace)
    if any(other != run and not other.is_finished for other in all_runs(workspace)):
        # Nights that never reach publish must not fill the disk either.
        prune_files(workspace)

    intake = take_in(workspace, run.request)
    snapshot = intake.extract.snapshot
    erasure.erase_opted_out(workspace, intake.new_opt_outs, run.run_id)
    snapshot.save(workspace.store)
    intake.baseline().save(workspace.files, baseline_name(run.run_id))

    inputs = digest(snapshot.digest, run.request, run.settings.frozen(), workspace.vetoes.recipes)
    mlflow_run_id = mlflow_run.open_run(run, snapshot.digest, inputs)
    run.record(
        Extracted(
            snapshot=snapshot.digest,
            rows=intake.extract.rows,
            findings=intake.extract.findings,
            exported_at=intake.extract.exported_at,
            mlflow_run_id=mlflow_run_id,
            mlflow_url=workspace.tracker.url(mlflow_run_id),
            inputs=inputs,
        )
    )
