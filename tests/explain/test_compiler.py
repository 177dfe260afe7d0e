"""Causes from TORCH_TRACE logs: real ones, and synthetic ones for what a CPU does not show."""

import gzip
import json
import shutil

import pytest
from explain_kit import HARNESS, OWN_MODELS, causes, explained, names, write

from benchlens.explain import downloads_for, waterfalls
from benchlens.readers.evidence import torch_trace
from benchlens.workspace import open_context
from command_kit import run

INDUCED = HARNESS.with_name("induced")
LOG = "dedicated_log_torch_trace_0.log"


def results(latency=1.0, compile_time=10.0, models=("m",)):
    rows = (f"{one},latency(ms),{latency}\n{one},compile_time(s),{compile_time}\n" for one in models)
    return {"results.csv": "model,metric,value\n" + "".join(rows)}


def record(content, payload=""):
    lines = [f"V0102 10:56:12.876000 1 torch/a.py:2] {json.dumps(content)}"]
    return "\n".join([*lines, *(f"\t{line}" for line in payload.splitlines())]) + "\n"


def metrics(**values):
    usual = {"co_name": "forward", "co_filename": "/a/net.py", "co_firstlineno": 3, "pytorch_version": "2.13"}
    return record({"compilation_metrics": usual | values})


def graph_break(line, code="print(x)", function="forward", folder="/a"):
    text = f"Graph break in user code at {folder}/net.py:{line}\nGraph Break Reason: A builtin\n"
    text += f'  File "{folder}/net.py", line {line}, in {function}\n    {code}\n'
    return record({"artifact": {"name": "dynamo_graph_break_reason"}}, text)


def cache(*outcomes):
    return "".join(
        record({"artifact": {"name": f"fx_graph_cache_{outcome}"}}, json.dumps({"key": f"k{number}"}))
        for number, outcome in enumerate(outcomes)
    )


def with_log(log, **values):
    return results(**values) | {f"m/{LOG}": log + metrics()}


@pytest.fixture
def slower(bench, tmp_path):
    return lambda base, head: explained(bench, tmp_path, with_log(base), with_log(head, latency=2)).series[0]


def test_the_break_and_the_recompile_of_real_models_come_first_everywhere(bench):
    sides = OWN_MODELS / "base", OWN_MODELS / "head"
    explanation = bench.explain(*sides)
    found = {one["model"]: one for one in explanation.series}
    assert causes(found["encoder"]) == [("graph_break", "models.py:17")]
    assert causes(found["ranker"])[0] == ("recompile", "models.py:30")
    assert causes(found["convnet"]) == found["convnet"]["phases"] == []
    assert "8 times on self.calls (models.py:30), hit its limit" in found["ranker"]["causes"][0]["text"]
    assert "allow_unspec_int_on_nn_module" in found["ranker"]["causes"][0]["advice"]
    assert all(
        found[one]["summary"].startswith(found[one]["causes"][0]["text"]) for one in ("encoder", "ranker")
    )
    assert "convnet" not in explanation.to_markdown(everything=True)
    comment = run("compare", *sides, "--format", "markdown").out
    assert ("on self.calls (models.py:30)" in comment, "graph break at models.py:17" in comment) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("model", "cause", "words"),
    [
        ("printer", ("graph_break", "nets.py:15"), "Failed to trace builtin operator"),
        ("looper", ("graph_break", "nets.py:24"), "forward now runs without the compiler"),
        ("shapes", ("recompile", "nets.py:33"), "size mismatch at index 0. expected 128, actual 64"),
        ("double", ("dtype", "x"), "float32 → float64"),
        ("wider", ("shape", "x"), "[128, 256] → [512, 256]"),
        ("setting", ("environment", None), "differs: inductor.max_fusion_size 64 → 1"),
        ("attention", ("attention", "aten::_scaled_dot_product_flash_attention_for_cpu"), "no longer fused"),
    ],
)
def test_an_induced_fault_is_the_one_cause(bench, tmp_path, model, cause, words):
    for side, latency in [("base", 1), ("head", 2)]:
        shutil.copytree(INDUCED / side / model, tmp_path / side / "m")
        write(tmp_path / side, results(latency))
    [one] = bench.explain(tmp_path / "base", tmp_path / "head").series
    assert causes(one) == [cause]
    assert words in one["summary"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [("double", "dtype"), ("wider", "shape")],
)
def test_two_real_profiles_alone_show_other_inputs(bench, model, cause):
    [one] = bench.explain(*(INDUCED / side / model / "trace.json.gz" for side in ("base", "head"))).series
    assert one["causes"][0]["kind"] == cause


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (graph_break(13, folder="/other/checkout"), []),
        (graph_break(13, "print(y)"), []),
        (graph_break(13, function="renamed"), []),
        (graph_break(10, "print(z)") + graph_break(13), ["net.py:10"]),
        (graph_break(40, "print(z)", "other"), ["net.py:40"]),
    ],
)
def test_a_break_that_only_moved_is_not_new(slower, head, expected):
    assert [where for _, where in causes(slower(graph_break(10), head))] == expected


def test_recompiles_that_base_had_too_are_no_cause(slower):
    base, head = (metrics(recompile_reason=f"0/0: len(x) == {count}") for count in (3, 4))
    assert causes(slower(base, head)) == []


def test_skipped_cuda_graphs_and_a_new_version_are_causes(slower):
    reason = "skipping cudagraphs due to mutated inputs (2 instances). Found from : \n File ..."
    one = slower("", metrics(cudagraph_skip_reason=reason, pytorch_version="2.14"))
    assert [cause["text"] for cause in one["causes"]] == [
        "CUDA graphs are now skipped (mutated inputs (2 instances))",
        "The environment differs: pytorch 2.13 → 2.14",
    ]


@pytest.mark.parametrize("latency", [1, 0.5])
def test_a_new_break_explains_neither_a_gain_nor_a_model_that_did_not_move(bench, tmp_path, latency):
    [one] = explained(bench, tmp_path, with_log(""), with_log(graph_break(3), latency=latency)).series
    assert one["causes"] == []


def test_a_cause_of_some_models_gives_their_count(bench, tmp_path):
    def side(latency, broken):
        logs = {f"{one}/{LOG}": graph_break(7) * (one in broken) + metrics() for one in "abcde"}
        return results(latency, models="abcde") | logs

    summary = explained(bench, tmp_path, side(1, ""), side(2, "abc")).summary
    assert summary.startswith("In 3 of 5 models, there is a new graph break at net.py:7")
    assert "rose 100% in d and e: neither side has a trace" in summary


@pytest.mark.parametrize(("earlier", "alerts"), [("hit", 0), ("miss", 1)])
def test_a_cache_that_stopped_hitting_raises_no_alert(bench, tmp_path, earlier, alerts):
    for night in range(8):
        outcome, seconds = (earlier, 10) if night < 6 else ("miss", 40)
        folder = write(tmp_path / f"n{night}", with_log(cache(outcome), compile_time=seconds))
        bench.ingest(folder, commit=f"c{night}", commit_time=f"2026-03-0{night + 1}")
    assert len(bench.alerts()) == alerts


@pytest.mark.parametrize("sides", [("base", "warm"), ("warm", "base")])
def test_a_warm_cache_is_neither_a_gain_nor_a_regression(bench, sides):
    folders = [OWN_MODELS / side for side in sides]
    comparison = bench.compare(*folders)
    rows = comparison.rows[comparison.rows["metric"] == "compile_time"]
    assert (comparison.verdict, list(rows["verdict"])) == ("clean", ["not_comparable"] * 3)
    assert "compile cache" in comparison.headline
    assert not comparison.summary["verdict"].isin(["regressed", "improved"]).any()
    assert [causes(one) for one in bench.explain(*folders).series] == [[("cache", None)]] * 3


@pytest.mark.parametrize(
    ("base", "head", "values", "verdict"),
    [
        (["hit"], ["miss"], {"compile_time": 40}, "clean"),
        (["hit"], ["miss"], {"compile_time": 40, "latency": 2}, "regressed"),
        (["hit"], ["hit"], {"compile_time": 40}, "regressed"),
        (["miss", "miss"], ["miss", "hit"], {"compile_time": 40}, "regressed"),  # in spite of the cache
    ],
)
def test_a_cache_excuses_only_what_it_can_explain(bench, tmp_path, base, head, values, verdict):
    sides = (
        write(tmp_path / "a", with_log(cache(*base))),
        write(tmp_path / "b", with_log(cache(*head), **values)),
    )
    assert bench.compare(*sides).verdict == verdict


def test_a_log_that_arrives_after_the_comparison_changes_it(bench, tmp_path):
    for commit, seconds in [("a", 10), ("b", 40)]:
        bench.ingest(write(tmp_path / commit, results(compile_time=seconds)), commit=commit, run_id=commit)
    assert bench.compare("a", "b").verdict == "regressed"
    for commit, outcome in [("a", "hit"), ("b", "miss")]:
        logs = write(tmp_path / outcome, {f"m/{LOG}": cache(outcome) + metrics()})
        bench.ingest(logs, commit=commit, run_id=commit)
    assert bench.compare("a", "b").verdict == "clean"


def test_several_runs_a_side_are_explained(bench, tmp_path):
    def side(log, latency):
        runs = {number: with_log(log, latency=latency + number / 100) for number in (1, 2, 3)}
        return {f"run{number}/{name}": text for number, own in runs.items() for name, text in own.items()}

    [one] = explained(bench, tmp_path, side("", 1), side(graph_break(7), 2)).series
    assert causes(one) == [("graph_break", "net.py:7")]


def test_phases_nest_as_the_log_says(bench, tmp_path):
    def side(backward):
        spans = [("outer", 0), ("create_aot_dispatcher_function", 1), ("compile_fx.<locals>.bw_compiler", 5)]
        events = [(name, "B", time) for name, time in spans]
        events += [(name, "E", 12 + backward - time) for name, time in reversed(spans)]
        payloads = (json.dumps({"name": name, "ph": ph, "ts": 1e6 * (1 + time)}) for name, ph, time in events)
        return with_log(
            "".join(record({"chromium_event": {}}, one) for one in payloads), compile_time=12 + backward
        )

    [phase] = explained(bench, tmp_path, side(0), side(24)).series[0]["phases"]
    assert (phase["name"], phase["base"], phase["head"]) == ("compile_fx.<locals>.bw_compiler", 2, 26)


def test_real_logs_give_the_phases_and_say_that_shapes_became_dynamic(bench, tmp_path):
    for side, seconds in [("base", 5), ("head", 10)]:
        shutil.copytree(INDUCED / side / "trained", tmp_path / side / "m")
        write(tmp_path / side, results(compile_time=seconds))
    explanation = bench.explain(tmp_path / "base", tmp_path / "head")
    assert "dynamo.assume_static_by_default" in names(explanation.environment)
    [(base, *_, head)] = waterfalls(explanation.findings[0]).values()
    assert min(base.end, head.end) > 1


def test_the_log_is_offered_whole_and_without_its_secrets(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_trace, "_BLOCK_BYTES", 100)
    log = graph_break(3, "login(HF_TOKEN='s3cretValue42')") + graph_break(4) + metrics()
    bench.ingest(write(tmp_path / "run", results() | {f"m/{LOG}.gz": gzip.compress(log.encode())}))
    snapshot = open_context(tmp_path / "store").snapshot()
    [project] = map(snapshot.project, snapshot.project_names)
    [download] = downloads_for(snapshot, project, project.points[0], project.series.iloc[0]).torch_traces
    assert (download.name, download.content().decode()) == (LOG, log.replace("s3cretValue42", "***"))


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (metrics() * 9000, "over the limit of 1 MB"),
        (metrics()[:-20], "damaged or cut short"),
        (record({"chromium_event": {}}, '{"name": "dynamo", "ph": "B", "ts": 1}'), "middle of a compilation"),
    ],
    ids=["large", "cut", "killed"],
)
def test_a_bad_log_is_named_and_costs_no_result(bench, tmp_path, monkeypatch, log, reason):
    monkeypatch.setattr(torch_trace, "MAX_LOG_BYTES", 2**20)
    report = bench.ingest(write(tmp_path / "run", results() | {LOG: log}))
    assert [(file.name, file.outcome, reason in file.reason) for file in report.skipped] == [
        (LOG, "unreadable", True)
    ]
    assert set(bench.results()["model"]) == {"m"}
