import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from pipeline.monitoring.alerts import REMEDIES, Monitoring, find_alerts
from pipeline.monitoring.summary import TREND_NIGHTS, Summary

CALM = {"churn": 0.1, "fallback_rise": 0, "short_rise": 0}
DRIFT = {"distance": 0.3, "period": "term A", "gainer": "C1", "arrived": False}
GROUP = dict.fromkeys(("quality", "fallback", "head", "favoured", "favoured_by")) | {"name": "f"}


def summary(**changes):
    usual = {
        **{
            "run_id": "r",
            "as_of": date(2026, 3, 1),
            "term": "B",
            "snapshot": "s",
            "top_n": 10,
            "tuning_key": "l",
        },
        **{"models": {"course": "ease"}, "rows": {"enrollments": 1000}, "changes": {"course": CALM}},
        "demand": {"overflow": 0.3, "most_crowded": []},
    }
    return Summary.model_validate(usual | changes)


def audits(attribute="gender", named=True, **group):
    groups = [GROUP | {"students": 200, "steering": 0.3, "own_gap": 0.1} | group]
    return {"audits": [{"target": "major", "attribute": attribute, "named": named, "groups": groups}]}


def codes(before=None, limits=None, **changes):
    return [
        alert.code
        for alert in find_alerts(summary(**changes), before or summary(), Monitoring(**limits or {}))
    ]


FAULTS = {
    "stale_export": ("export_hours", {"export_hours": 49}),
    "unchanged_source": ("unchanged_nights", {"unchanged_nights": 14}),
    "drift": ("drift", {"drift": {"course": DRIFT, "activity": DRIFT}}),
    "group_steering": ("steering", audits()),
    "row_growth": ("row_growth", {"rows": {"enrollments": 1501}}),
    "list_churn": ("churn", {"changes": {"course": CALM | {"churn": 0.6}}}),
    "fallback_lists": ("fallback_rise", {"changes": {"course": CALM | {"fallback_rise": 0.2}}}),
    "short_lists": ("short_rise", {"changes": {"course": CALM | {"short_rise": 0.2}}}),
    "seat_demand": ("overflow_rise", {"demand": {"overflow": 0.5, "most_crowded": []}}),
}


@pytest.mark.parametrize("code", FAULTS)
def test_each_fault_raises_its_own_alert_at_its_documented_threshold(code):
    setting, fault = FAULTS[code]
    default = getattr(Monitoring(), setting)
    assert codes(**fault) == [code]
    assert codes(limits={setting: default * 2}, **fault) == []
    docs = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert re.search(rf"^\| `{code}`( †)? \|.*\| `{setting}` \| {default:g} \|", docs, re.MULTILINE)


@pytest.mark.parametrize("code", ["row_growth", "list_churn", "fallback_lists", "short_lists", "seat_demand"])
def test_the_start_of_a_term_excuses_what_it_brings(code):
    fault = FAULTS[code][1]
    assert codes(summary(term="A"), **fault) == []
    assert codes(drift={"course": DRIFT | {"distance": 0, "arrived": True}}, **fault) == []


HEALTH = {"fallback": 0.1, "short": 0.1, "coverage": 1, "gini": 0, "curve": [], "can_be_full": True}
STATES = {
    "short_share": ("short_lists", {"lists": {"course": HEALTH | {"short": 0.6}}}),
    "fallback_share": ("fallback_lists", {"lists": {"course": HEALTH | {"fallback": 0.9}}}),
    "overflow_share": ("seat_demand", {"demand": {"overflow": 0.9, "most_crowded": []}}),
}


@pytest.mark.parametrize("setting", STATES)
def test_a_bad_state_alerts_with_nothing_to_compare_it_with(setting):
    code, state = STATES[setting]
    assert [alert.code for alert in find_alerts(summary(**state), None, Monitoring())] == [code]
    assert find_alerts(summary(**state), None, Monitoring(**{setting: 0.95})) == []


def test_short_lists_are_no_fault_of_a_small_catalogue():
    assert codes(lists={"major": HEALTH | {"short": 1, "can_be_full": False}}) == []


def test_every_alert_says_what_to_do_and_holds_no_escape():
    [alert] = find_alerts(summary(drift={"course": DRIFT | {"gainer": "\x1b[2JC1"}}), summary(), Monitoring())
    assert alert.message.endswith(REMEDIES["drift"])
    assert "\x1b" not in alert.message
    runbook = (Path(__file__).parents[2] / "docs/runbook.md").read_text()
    assert not [code for code in REMEDIES if f"`{code}`" not in runbook]


def test_churn_with_a_known_cause_is_no_alert():
    churn = FAULTS["list_churn"][1]
    for cause in ({"models": {"course": "blend"}}, {"tuning_key": "new"}, {"top_n": 20}):
        assert codes(**churn, **cause) == []
    assert codes(**churn, drift={"course": DRIFT}) == ["drift"]


def test_steering_is_no_alert_by_programme_in_a_small_group_or_where_students_chose_so():
    for harmless in (audits("program", False), audits(students=20), audits(own_gap=0.25)):
        assert codes(**harmless) == []


def test_any_column_name_makes_a_metric_name_that_mlflow_takes():
    from mlflow.utils.validation import _validate_metric_name

    [name] = [name for name in summary(**audits("../Âge (band) %")).metrics() if "audit" in name]
    _validate_metric_name(name)


def test_a_trend_has_one_point_a_day_and_a_limit():
    trend, days = [], [date(2026, 1, 1) + timedelta(number // 2) for number in range(200)]
    for number, day in enumerate(days):
        (night := summary(as_of=day, rows={"enrollments": number})).extend_trend(trend)
        trend = night.trend
    assert [point.values["rows/enrollments"] for point in trend] == list(range(1, 200, 2))[-TREND_NIGHTS:]
