import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import benchlens
from alert_kit import FAILS, watch
from benchlens.alerts import alert_records
from benchlens.alerts.messages.alert_text import issue_text
from benchlens.render.json_text import json_text
from benchlens.settings import Settings
from helpers import add_series

RESULTS = st.lists(st.sampled_from([1, 1, 1, 1.04, 2, 0, -1, 1e12, FAILS, None]), max_size=16)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.lists(RESULTS, max_size=7), st.sampled_from(["speedup", "abs_latency"]))
@example([], "speedup")
def test_any_history_gives_consistent_alerts(tmp_path_factory, series, metric):
    root = tmp_path_factory.mktemp("history")
    named = {f"m{number}": values for number, values in enumerate([[1], *series])}
    add_series(benchlens.connect(root / "store"), root, named, metric=metric)
    watched = watch(root)
    assert len({alert.id for alert in watched.alerts}) == len(watched.alerts)
    assert ("All clear" in watched.headline) == (not watched.open)
    json_text(alert_records(watched.alerts))
    for alert in watched.alerts:
        assert alert.last_good is None or int(alert.last_good[1:]) < int(alert.first_bad[1:])
        assert 0 < alert.impact < float("inf")
        assert not {"nan", "inf", "None"} & set(issue_text(alert, Settings()).replace("%", " ").split())
