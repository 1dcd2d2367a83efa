import json

import pandas as pd
import pytest
from mlflow import MlflowClient

from pipeline.evaluation.experiments import EXPERIMENTS, PAPER
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import load
from tests.commands import command
from tests.nights import AS_OF
from tests.tiny import write_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("experiments"))


@pytest.fixture(scope="module")
def variants(demo_night):
    night = published_run(Workspace(load(workdir=str(demo_night))))
    data = night.dataset().data
    return lambda name, target: list(EXPERIMENTS[name].variants(night.settings.models, data, target))


def run(site, *arguments):
    return command(*arguments, "--workdir", site, "--as-of", AS_OF)[0]


def test_the_papers_seven_metapaths_are_added_in_its_order(variants):
    paper = ["SAS", "SACAS", "SMS_2", "SMS_3", "ACA", "SES", "SPS"]
    used = [each.recipe.configs["when"].metapaths["activity"] for each in variants("metapaths", "activity")]
    assert used == [paper[:count] for count in range(1, 8)]


@pytest.mark.parametrize("name", ["alpha", "neighbours", "dimension"])
def test_a_swept_setting_is_not_tuned_and_the_papers_form_is_literal(variants, name):
    found = variants(name, "course")
    assert {each.series for each in found} >= {"fkgcf", PAPER}
    for each in found:
        config = each.recipe.configs[each.recipe.model]
        assert getattr(config.transe if name == "dimension" else config, name) == float(each.value)
        assert name not in config.tune
        if each.series == PAPER:
            stated = {"rescale": False, "neighbours": 30, "alpha": 0.6, "tune": {}}
            assert all(getattr(config, key) == value for key, value in stated.items() if key != name)
        elif each.series == "fkgcf":
            assert config.rescale
            assert config.tune


@pytest.mark.parametrize(
    ("name", "points"),
    [("metapaths", 2), ("fusion", 3), ("alpha", 22), ("dimension", 14), ("neighbours", 28), ("methods", 8)],
)
def test_each_experiment_leaves_a_table_a_plot_and_a_run(site, name, points):
    found = json.loads(run(site, "experiment", name, "--json"))["course"]["points"]
    values = [point["metrics"]["kfold/ndcg_at_10"]["mean"] for point in found]
    assert len(values) == points
    assert len(set(values)) > points / 3
    table = pd.read_csv(site / f"experiments/{name}-course.csv").query("metric == 'kfold/ndcg_at_10'")
    assert table["mean"].tolist() == pytest.approx(values)
    assert (site / f"experiments/{name}-course.png").read_bytes().startswith(b"\x89PNG")

    client, series = MlflowClient(f"sqlite:///{site}/mlflow/mlflow.db"), found[0]["series"]
    experiment = client.get_experiment_by_name("nextterm-experiments").experiment_id
    logged = client.search_runs([experiment], f"tags.experiment = '{name}'")[0].info.run_id
    steps = sorted(
        client.get_metric_history(logged, f"{series}/kfold/ndcg_at_10"), key=lambda each: each.step
    )
    assert [each.value for each in steps] == pytest.approx(table["mean"][table.series == series].tolist())
    assert {file.path for file in client.list_artifacts(logged)} == {
        f"{name}-course.{x}" for x in ("csv", "png")
    }
    assert not client.search_registered_models()
    assert not (site / "tables/current").exists()


def test_without_the_graph_both_forms_are_item_cf(site):
    points = json.loads(run(site, "experiment", "alpha", "--json"))["course"]["points"]
    plain = json.loads(
        run(site, "evaluate", "--models=itemknn", "--set=models.itemknn.neighbours=30", "--json")
    )
    [literal] = [point for point in points if (point["series"], point["value"]) == (PAPER, "0")]
    expected = plain["course"]["itemknn"]["metrics"]["next/f1_at_10"]["mean"]
    assert literal["metrics"]["next/f1_at_10"]["mean"] == pytest.approx(expected)
    assert f"{expected:.4f}" in run(site, "experiment", "alpha")


def test_an_experiment_says_what_the_source_lacks(tmp_path):
    rows = "".join(f"s{student},c{(student + step) % 9}\n" for student in range(40) for step in range(3))
    (tmp_path / "enrollments.csv").write_text(f"student_id,course_id\n{rows}")
    common = ("--source", tmp_path, "--workdir", tmp_path / "work")
    assert "needs facts that items share" in command("experiment", "alpha", *common, status=2)[1]
    assert "no participations" in command("experiment", "fusion", "--target=activity", *common, status=2)[1]
