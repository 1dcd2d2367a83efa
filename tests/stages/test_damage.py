"""Stored things are checked before they are trusted, and a work folder can be copied, moved or restored."""

import json
import shutil
from datetime import date, timedelta

import pytest

from pipeline.runs.events import Prepared, RunStarted
from pipeline.runs.run import Run
from tests.nights import AS_OF
from tests.stages.traces import traces_of


def cut_short(*files):
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_a_byte(*files):
    assert files
    for file in files:
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 0x10
        file.write_bytes(content)


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("damage", [cut_short, flip_a_byte])
def test_a_damaged_store_is_computed_again(running_site, damage):
    site = running_site
    lists = site.lists()
    damage(*(file for file in site.workdir.glob("store/**/*") if file.is_file() and file.suffix != ".json"))
    assert "is damaged" in site("explain", site.students()[0], "CS-101", status=2).err
    site.run()
    assert "is damaged. It is computed again" in site.printed.err
    assert site.lists() == lists


@pytest.mark.parametrize("file", ["course_recommendations.parquet", "manifest.json"])
def test_a_damaged_run_is_named_never_becomes_current_and_blocks_nothing(running_site, file):
    site = running_site
    old = site.current.run_id
    student = site.students()[0]
    site("refresh", "--as-of", AS_OF)
    cut_short(site.workdir / "tables/runs" / old / file)
    assert file in site.status()["damaged_runs"][old]
    assert file in site("rollback", old, status=2).err
    assert site.current.run_id != old
    site("forget", student)
    assert not traces_of(site, student)
    site("refresh", "--as-of", AS_OF)


@pytest.mark.parametrize("file", ["course_recommendations.parquet", "manifest.json"])
def test_a_damaged_current_run_shows_and_the_next_night_replaces_it(running_site, file):
    site = running_site
    lists = site.lists()
    site.status()
    cut_short(site.workdir / "tables/current" / file)
    assert "is damaged" in site.status()["destinations"][0]["problem"]
    site.run()
    assert site.lists() == lists


def test_a_damaged_journal_is_named_and_the_night_goes_on(running_site):
    site = running_site
    lists = site.lists()
    cut_short(*site.workdir.glob("journal/*"))
    assert "is damaged" in site("status").err
    site.run()
    assert site.lists() == lists


def test_a_copy_that_followed_the_link_runs_and_leaves_the_original_alone(running_site, published_template):
    site = running_site
    original = files_in(published_template)
    shutil.rmtree(site.workdir)
    shutil.copytree(published_template, site.workdir, symlinks=False)
    assert site.status()["published"]["folder"] == str((site.workdir / "tables/current").resolve())
    student = site.students()[0]
    site("forget", student)
    assert not traces_of(site, student)
    site.set(publish={"sql": "sqlite:///out.db", "object_storage": "copy", "keep_runs": 1})
    for _ in range(2):
        site.run()
    assert files_in(published_template) == original


def test_a_copy_may_not_use_the_originals_store(running_site, new_site, tmp_path):
    original = running_site
    original.set(store=str(shutil.move(original.workdir / "store", tmp_path / "store")))
    original("refresh", "--as-of", AS_OF)
    copy = new_site("copy")
    shutil.copytree(original.workdir, copy.workdir, symlinks=True, dirs_exist_ok=True)
    for command in (["refresh", "--as-of", AS_OF], ["stage", "prune"], ["forget", "S1"]):
        assert "is a copy of" in copy(*command, status=2).err
    shutil.rmtree(original.workdir)
    copy("refresh", "--as-of", AS_OF)


def test_a_day_in_the_future_is_refused_and_a_wrong_clock_holds_nothing_back(running_site):
    site = running_site
    first = site.current.run_id
    site.run("--accept-shrink", as_of=date.today() + timedelta(days=2), status=2)
    [file] = site.workdir.glob("journal/*RunStarted*")
    started = json.loads(file.read_text())
    started["request"]["as_of"] = "2099-01-01"
    file.write_text(json.dumps(started | {"at": "2099-01-01T02:00:00Z"}))
    assert site.run() != first


def test_a_backfill_says_that_it_publishes_nothing(running_site):
    site = running_site
    first = site.current.run_id
    assert site.run(as_of="2026-02-01") == first
    assert "Nothing was published: it is a backfill" in site.printed.out


def test_one_metapaths_failure_outlasts_anothers_success(running_site, monkeypatch):
    site = running_site
    site("stage", "extract", "prepare", "--run-id", "r", "--as-of", AS_OF, "--model", "when")
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.evaluation.preparation.compute", lambda *_: open("/nonexistent/file"))  # noqa: SIM115
        told = json.loads(site("stage", "walks", "--metapath", "SKS", status=1).out)
    assert told["failure"] == "No such file or directory"
    site("stage", "walks", "--metapath", "KIK")
    assert site.status()["unfinished_runs"][0]["failure"] == told["failure"]
    site("stage", "walks", "--metapath", "SKS")
    assert site.status()["unfinished_runs"][0]["failure"] is None
    assert "not for publish" in site("stage", "publish", "--metapath", "SKS", status=2).err


def test_a_run_keeps_the_settings_that_it_started_with(running_site):
    site = running_site
    site("stage", "extract", "--run-id", "r", "--as-of", AS_OF, "--model", "course=ease", "--set", "top_n=3")
    site("stage", "publish", "--run-id", "r", "--set", "top_n=7")
    assert site.current.top_n == 3
    assert max(row[2] for row in site.lists()["course_recommendations"]) == 3
    assert Run(site.workspace, "r").need(RunStarted).request.named_models == {"course": "ease"}


def test_a_source_with_only_dates_is_not_retuned_for_one_more_row(site):
    site.change(
        "UPDATE enrollments AS e SET enrolled_at = (SELECT start_date FROM terms WHERE term_id = e.term_id)",
        "DELETE FROM enrollments WHERE enrolled_at > '2026-02-01'",
        "UPDATE enrollments SET term_id = NULL",
        "DROP TABLE terms",
        "DROP TABLE offerings",
    )
    site.run()
    first = site.published.need(Prepared)
    site.change(
        "UPDATE enrollments SET enrolled_at = '2026-01-20' WHERE rowid = (SELECT max(rowid) FROM enrollments)"
    )
    site.run()
    second = site.published.need(Prepared)
    assert second.dataset != first.dataset
    assert second.tuning_key == first.tuning_key
    site.run("--set", "seed=1")
    assert site.published.need(Prepared).tuning_key.name != first.tuning_key.name


def test_a_refresh_follows_the_seats_and_trains_nothing(running_site, monkeypatch):
    site = running_site
    course = site.lists()["course_recommendations"][0][1]
    site.change(f"UPDATE offerings SET seats_left = 0 WHERE course_id = '{course}'")
    monkeypatch.setattr("pipeline.models.training_set.TrainingSet.fit", None)
    told = json.loads(site("refresh", "--as-of", "2026-03-02", "--json").out)
    assert told["published"]
    assert told["tables"]["similar_courses"] > 0
    assert course not in {row[1] for row in site.lists()["course_recommendations"]}
    assert site.champion == site.served.model_version
    assert site.status()["fitted_as_of"] == {"course": AS_OF}
