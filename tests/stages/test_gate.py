"""The promotion gate over several nights, with a real model that one setting ruins."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.models.ease import Ease
from pipeline.models.registry import MODELS
from pipeline.runs.events import Evaluated
from tests.tiny import CHEAP

RUINED = 13


@pytest.fixture
def spoil(monkeypatch):
    """Changes the weights of the fits that `when` picks."""

    def spoil(factor, when):
        fit = Ease.fit.__func__

        def spoiled(cls, training_set, config):
            model = fit(cls, training_set, config)
            return (
                replace(model, weights=model.weights * np.float32(factor))
                if when(training_set, config)
                else model
            )

        monkeypatch.setattr(Ease, "fit", classmethod(spoiled))

    return spoil


def verdict(site):
    return site.published.need(Evaluated).results["course"].verdict


def test_a_ruined_challenger_is_rejected_and_the_incumbent_refitted(site, spoil):
    spoil(-1, lambda training_set, config: config.regularisation == RUINED)
    site.run()
    first = site.served
    site.new_day()
    site.run("--set", f"models.ease.regularisation={RUINED}")
    assert (verdict(site).challenger, verdict(site).promoted) == ("ease", False)
    assert site.champion == site.served.model_version != first.model_version
    logged = site.nights()[-1].data
    assert logged.metrics["course/gate/gain_high"] < 0
    assert "rejected" in logged.tags["course/verdict"]


def test_a_better_challenger_is_promoted_and_stays_out_once_rolled_back(site, monkeypatch):
    field = {name: MODELS[name] for name in ("popular", "fkgcf", "ease")}
    monkeypatch.setattr("pipeline.runs.comparisons.MODELS", field)
    # Against a baseline that knows nothing, the real models are clearly better.
    monkeypatch.setattr(MODELS["popular"], "add_scores", lambda self, batch, out: np.negative(out, out))
    site.set(models=CHEAP | {"fkgcf": CHEAP["fkgcf"] | {"alpha": 1, "neighbours": 1}})
    site.run(model="popular")
    site.run(model=None)
    promoted = site.served.model
    assert (verdict(site).promoted, verdict(site).incumbent) == (True, "popular")
    assert verdict(site).gain.low > 0
    assert site.champion == site.served.model_version

    site("rollback")
    site.new_day()
    site.run("--retune", model=None)
    assert site.served.model != promoted
    assert f"A rollback bars {promoted}" in verdict(site).reason
    assert site.status()["rolled_back_models"] == {"course": [promoted]}
    site.run(model=promoted)
    assert (site.served.model, site.status()["rolled_back_models"]) == (promoted, {})


def test_old_weights_score_tonights_records_when_the_refit_fails(site, spoil):
    site.run()
    blocked = site.lists()["course_recommendations"][0][1]
    spoil(np.nan, lambda training_set, config: training_set.path == ())
    site.new_day()
    site.run("--set", f"blocked.course=[{blocked}]", as_of="2026-03-04")
    status = site.status()
    [alert] = [alert for alert in status["alerts"] if alert["code"] == "old_weights"]
    assert "3 days" in alert["message"]
    assert status["fitted_as_of"] == {"course": "2026-03-01"}
    assert blocked not in {row[1] for row in site.lists()["course_recommendations"]}
    assert site.champion == site.served.model_version
