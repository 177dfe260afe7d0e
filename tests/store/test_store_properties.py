import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import benchlens
from helpers import (
    ACCURACY,
    PERFORMANCE,
    accuracy_csv,
    add_night,
    day,
    performance_csv,
    phone,
    phone_failure,
    plan,
    write_run,
)

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
NAMES = ["=1+1", "+a", "-b", "@c", "'=d", "007", "NA", "resnet50"]
WORDS = ["pass", "pass", "fail_accuracy", "eager_fail_to_run", "pass_due_to_skip"]
results = st.dictionaries(
    st.sampled_from(NAMES),
    st.tuples(st.just(0) | st.floats(0.1, 9), st.sampled_from(WORDS)),
    min_size=2,
    max_size=5,
)


def files_of(results):
    return {
        PERFORMANCE: performance_csv(**{model: speedup for model, (speedup, _) in results.items()}),
        ACCURACY: accuracy_csv(**{model: word for model, (_, word) in results.items()}),
    }


def phone_files(models):
    first, second, *_ = models
    return {
        "phones.json": phone(first, **{"avg_inference_latency(ms)": [1.5, 2.25]}),
        "failed.json": phone_failure(second, "samsung_galaxy_s22", "Android"),
        "plan.json": plan(*models),
    }


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "json"])
@settings(SEEDED, max_examples=2)
@given(results)
@example(dict.fromkeys(NAMES, (1.5, "pass")))
def test_export_then_ingest_gives_the_same_table(command, suffix, results):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        original, copy = benchlens.connect(root / "original"), benchlens.connect(root / "copy")
        add_night(original, root, 0, files_of(results) | phone_files(results), trigger="scheduled")
        add_night(original, root, 0, files_of(dict.fromkeys(results, (9.5, "pass"))))
        assert command("export", "--store", root / "original", "--out", root / f"table.{suffix}")[0] == 0
        assert copy.ingest(root / f"table.{suffix}").skipped == []
        assert set(copy.results()["model"]) == set(results)
        pd.testing.assert_frame_equal(copy.results(), original.results(), check_exact=True)
        pd.testing.assert_frame_equal(copy.summary(), original.summary())


@SEEDED
@given(results, results, st.permutations(range(7)))
def test_ingest_order_does_not_matter(first, second, order):
    nights = [files_of(first), files_of(second) | phone_files(second)]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        shards = [
            write_run(
                root / f"{number}{name}", {name: content}, commit=f"c{number}", run_id="r", time=day(number)
            )
            for number, files in enumerate(nights)
            for name, content in files.items()
        ]
        straight, shuffled = benchlens.connect(root / "straight"), benchlens.connect(root / "shuffled")
        straight.ingest(*shards)
        shuffled.ingest(*(shards[index] for index in order))
        pd.testing.assert_frame_equal(shuffled.results(), straight.results(), check_exact=True)
        pd.testing.assert_frame_equal(shuffled.summary(), straight.summary())


@SEEDED
@given(results, results)
def test_swapping_base_and_head_mirrors_the_result(first, second):
    with tempfile.TemporaryDirectory() as folder:
        bench = benchlens.connect(Path(folder) / "store")
        add_night(bench, Path(folder), 0, files_of(first | {"steady": (1.0, "pass")}))
        add_night(bench, Path(folder), 1, files_of(first | second | {"steady": (2.0, "pass")}))
        forth, back = bench.compare("c0", "c1"), bench.compare("c1", "c0")
    mirror = {"compared": "compared", "new_failure": "fixed", "fixed": "new_failure", "failing": "failing"}
    there, here = (dict(zip(one.rows["model"], one.rows["outcome"], strict=True)) for one in (forth, back))
    assert {model: mirror[there[model]] for model in first} == {model: here[model] for model in first}
    assert all(here[model] == "missing" for model in second.keys() - first.keys())

    rows = forth.rows.query("outcome == 'compared'").merge(
        back.rows, on=["model", "metric"], suffixes=("", "_back")
    )
    rows = rows.dropna(subset="delta")
    assert rows["delta"].tolist() == (-rows["delta_back"]).tolist()
    assert not (
        (rows["verdict"] == rows["verdict_back"]) & rows["verdict"].isin(["regressed", "improved"])
    ).any()
    ratios = [one.summary.query("metric == 'speedup'")["change"].item() + 1 for one in (forth, back)]
    assert ratios[0] * ratios[1] == pytest.approx(1)
