import json
import sys
from types import ModuleType

import pytest

from benchmarks import runner
from benchmarks.rows import against_fastest, higher, lower, require, worst

SPEED = ["walks", "embedding", "transe", "similarity", "scoring", "metrics", "papers_end_to_end"]


def test_the_default_is_the_seven_speed_rows():
    assert runner.chosen([]) == SPEED


def test_a_row_runs_once_and_after_the_night_that_it_reuses():
    assert runner.chosen(["interfaces", "night_first", "interfaces"]) == ["night_first", "interfaces"]


def test_a_ratio_above_one_means_ahead():
    assert lower("time", 2, 8, "peer")["ratio"] == 4
    assert higher("quality", 0.3, 0.2, "peer")["ratio"] == pytest.approx(1.5)


def test_the_fastest_peer_and_the_worst_set_are_reported():
    row = worst(
        {
            "easy": against_fastest("x", {"ours": 1, "a": 9, "b": 7}),
            "hard": against_fastest("x", {"ours": 2, "a": 6, "b": 8}),
        }
    )
    assert (row["data"], row["peer_name"], row["ratio"]) == ("hard", "a", 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--only", "wakls"], "walks"), (["--data", "absent"], "not a folder"), (["--json", "a/b"], "--json")],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        runner.main(["--data", ".", "--json", "out.json", *arguments])
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_failed_rows_are_named_and_the_others_are_saved(tmp_path, monkeypatch, capsys):
    rows = ModuleType("benchmarks.made_up")
    rows.unequal = lambda bench: require(False, "The answers differ.")
    rows.no_peer = lambda bench: __import__("an_absent_peer")
    rows.no_data = lambda bench: bench.dataset("xuetangx")
    rows.slow = lambda bench: [lower("slow", 1, 2, "peer", target=3)]
    names = ["unequal", "no_peer", "slow", "no_data"]
    monkeypatch.setitem(sys.modules, rows.__name__, rows)
    monkeypatch.setattr(runner, "MODULES", dict.fromkeys(names, "made_up"))
    monkeypatch.setattr(runner, "GROUPS", {"speed": names})
    monkeypatch.setattr("gc.set_threshold", lambda *limits: None)

    assert runner.main(["--data", str(tmp_path), "--json", str(tmp_path / "out.json")]) == 1

    [saved] = json.loads((tmp_path / "out.json").read_text())
    assert saved.items() >= {"name": "slow", "ours": 1, "peer": 2, "peer_name": "peer", "ratio": 2}.items()
    out, err = capsys.readouterr()
    assert "SHORT" in out
    assert "FAILED unequal: The answers differ." in err
    assert "pip install -r" in err
    assert "has no folder xuetangx" in err
