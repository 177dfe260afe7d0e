import pandas as pd
import pytest

from benchlens import labels, table
from benchlens.metrics import METRICS, inferred_metric
from benchlens.render.markdown import escape


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (0.000952, "ms", "952 ns"),
        (0.25, "ms", "0.250 ms"),
        (7.4e8, "ns", "740 ms"),
        (43_778_048, "B", "43.8 MB"),
        (0, "s", "0 s"),
        (2e6, "iter/sec", "2,000,000 iter/sec"),
    ],
)
def test_a_very_small_or_large_value_is_shown_in_another_unit(value, unit, shown):
    assert labels.quantity(value, METRICS["time"], unit) == shown


def test_a_config_that_states_nothing_goes_by_its_project_and_beside_a_model_by_none():
    series = pd.DataFrame([dict.fromkeys(table.SERIES, "") | {"project": "kernels", "model": "a"}])
    assert labels.config_names(series).tolist() == [""]
    assert labels.config_names(series[table.CONFIG]).tolist() == ["kernels"]


def test_names_of_other_projects_read_well():
    assert inferred_metric("compile_time", "s").label == "Compile time"
    assert labels.short_commit("a" * 40 + "-dirty") == "aaaaaaa-dirty"
    assert escape("tests/test_a.py::Suite::test_b") == "`tests/test_a.py::Suite::test_b`"
