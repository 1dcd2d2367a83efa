import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from pipeline.cli import main
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import load
from tests.commands import command
from tests.nights import AS_OF
from tests.tiny import change_source, current_lists, write_site


@dataclass
class Site:
    """A work folder, and the command run in this process, which spares each call the imports."""

    workdir: Path
    capsys: pytest.CaptureFixture
    changes: int = 0

    def attempt(self, *arguments):
        """Returns the exit status."""
        return main([*map(str, arguments), "--workdir", str(self.workdir)])

    def __call__(self, *arguments, status=0):
        self.capsys.readouterr()
        returned = self.attempt(*arguments)
        printed = self.capsys.readouterr()
        assert returned == status, printed.err
        return printed

    def run(self, *options, model="ease", as_of=AS_OF, status=0):
        """Returns the ID of the run that is then current."""
        self.printed = self(
            "run", "--as-of", as_of, *(["--model", model] if model else []), *options, status=status
        )
        return self.current.run_id

    def stages(self, run_id, *names):
        for name in names:
            told = self("stage", name, "--run-id", run_id, "--as-of", AS_OF, "--model", "ease").out
        return json.loads(told)

    def set(self, **settings):
        file = self.workdir / "nextterm.yaml"
        file.write_text(json.dumps(json.loads(file.read_text()) | settings))

    def new_day(self):
        self.changes += 1
        change_source(
            self.workdir,
            f"UPDATE enrollments SET grade = 'A' WHERE grade = 'B' AND rowid % 20 = {self.changes}",
        )

    def change(self, *statements):
        for statement in statements:
            change_source(self.workdir, statement)

    def students(self):
        return sorted({row[0] for row in self.lists()["course_recommendations"]})

    def status(self):
        return json.loads(self("status", "--json").out)

    def lists(self):
        return current_lists(self.workdir)

    def versions(self):
        found = self.mlflow.search_model_versions("name = 'nextterm-course'")
        return sorted(str(each.version) for each in found)

    def nights(self):
        """MLflow's parent runs, oldest first."""
        runs = self.mlflow.search_runs([self.workspace.tracker.experiment], order_by=["start_time"])
        return [run for run in runs if "run_id" in run.data.tags]

    @property
    def workspace(self):
        return Workspace(load(workdir=str(self.workdir)))

    @property
    def published(self):
        return published_run(self.workspace)

    @property
    def current(self):
        return self.workspace.publisher.current()

    @property
    def served(self):
        return self.current.targets["course"]

    @property
    def mlflow(self):
        return self.workspace.tracker.client

    @property
    def champion(self):
        return str(self.mlflow.get_model_version_by_alias("nextterm-course", "champion").version)


@pytest.fixture(scope="session")
def template(tmp_path_factory, worker_id):
    """A source and an empty MLflow store, which takes seconds to make."""
    root = tmp_path_factory.getbasetemp()
    workdir = (root if worker_id == "master" else root.parent) / "tiny"
    with FileLock(f"{workdir}.lock"):
        if not workdir.exists():
            assert Workspace(load(workdir=str(write_site(workdir)))).tracker.client
    return workdir


@pytest.fixture
def new_site(template, tmp_path, capsys, monkeypatch):
    # The command takes over the package's logger, which other tests listen to.
    log = logging.getLogger("pipeline")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))
    monkeypatch.setattr("pipeline.cli._prepare_process", lambda workdir: None)
    return lambda name: Site(shutil.copytree(template, tmp_path / name), capsys)


@pytest.fixture
def site(new_site):
    return new_site("work")


@pytest.fixture(scope="session")
def published_template(template):
    """The same after one night, with a student who has opted out and two more destinations."""
    workdir = template.with_name("tiny, published")
    with FileLock(f"{workdir}.lock"):
        if not workdir.exists():
            draft = shutil.copytree(template, template.with_name("tiny, draft"), dirs_exist_ok=True)
            write_site(draft, publish={"sql": "sqlite:///out.db", "object_storage": "copy"})
            change_source(draft, "UPDATE students SET opt_out = (rowid % 60 = 0)")
            command("run", "--workdir", draft, "--as-of", AS_OF, "--model", "ease")
            draft.rename(workdir)
    return workdir


@pytest.fixture
def running_site(published_template, site):
    """A copy of that folder, as a restored backup would be."""
    shutil.rmtree(site.workdir)
    shutil.copytree(published_template, site.workdir, symlinks=True)
    return site
