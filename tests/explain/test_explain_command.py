import csv
import gzip
import io
import shutil

import pytest
from explain_kit import (
    ETDUMP,
    HARNESS,
    STEM,
    explained,
    harness_trace,
    names,
    phases,
    phases_csv,
    results_csv,
    run_files,
    write,
)

from app_kit import show
from benchlens import Workspace
from benchlens.errors import BenchlensError
from command_kit import run

FUSION = "Scheduler.fused_nodes"


@pytest.mark.parametrize("left_out", ["", "*metrics.json.gz", "*.csv"])
def test_the_two_faults_of_the_real_harness_are_found_in_both_models(tmp_path, left_out):
    sides = [
        shutil.copytree(HARNESS / side, tmp_path / side, ignore=shutil.ignore_patterns(left_out))
        for side in ("base", "head")
    ]
    answer = run("explain", *sides, "--format", "json").json
    assert answer["environment"] == []
    assert all(words in answer["summary"] for words in ("aten::addmm is called 3× as often", FUSION))
    found = {one["model"]: one for one in answer["series"]}
    for model, calls, seconds in [("DistilBertForMaskedLM", 38, 16), ("DistillGPT2", 24, 32)]:
        operator, [phase] = found[model]["operators"][0], found[model]["phases"]
        assert (operator["name"], operator["base_calls"], operator["head_calls"]) == (
            "aten::addmm",
            calls,
            3 * calls,
        )
        assert (phase["name"], round(phase["delta"])) == (FUSION, seconds)


@pytest.mark.parametrize("sides", [("base", "again"), ("again", "base")])
def test_a_second_run_of_the_real_harness_blames_nothing(bench, sides):
    explanation = bench.explain(*(HARNESS / side for side in sides))
    assert [(one["phases"], one["operators"], one["counters"]) for one in explanation.series] == [
        ([], [], [])
    ] * 2
    assert "no phase stands out" in explanation.summary


def test_two_traces_alone_need_no_store():
    traces = [next((HARNESS / side).glob("*/*GPT2*")) for side in ("base", "head")]
    assert run("explain", *traces).line_with("aten::addmm", "+530 ms", "24 → 72")


def test_every_format_holds_the_finding(tmp_path):
    write(tmp_path / "a", run_files(phases()))
    write(
        tmp_path / "b",
        run_files({name.replace(FUSION, "<b>@all"): time for name, time in phases({FUSION: 21}).items()}),
    )

    def printed(form):
        return run("explain", tmp_path / "a", tmp_path / "b", "--format", form).out

    [row] = csv.DictReader(io.StringIO(printed("csv")))
    assert (row["model"], row["kind"], row["name"], float(row["delta"])) == ("m", "phase", "<b>@all", 20)
    assert "+20.0 s" in printed("table")
    assert "&lt;b&gt;@\u2060all" in printed("markdown")
    assert "<b>" not in printed("markdown")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (f"profiler_traces/{STEM}_m_rank_0.json", '{"traceEvents": [{"ph'),
        (f"{STEM}_performance_compilation_metrics.csv", "no,header\n1,2\n"),
        (f"{STEM}_performance_compilation_metrics.json", '{"benchmark": '),
        (f"{STEM}_performance_compilation_metrics.json.gz", gzip.compress(b"{}" * 999)[:20]),
        (
            "m/dedicated_log_torch_trace_1.log",
            'V0102 10:56:12.876000 1 a.py:2] {"compilation_metrics": {"co_',
        ),
        ("m.etdump", (ETDUMP / "head" / "tinycnn.etdump").read_bytes()[:9000]),
        ("m.tsv", "event_block_name\tevent_name\nExecute\tMethod::execute\n"),
        ("m.pte", "not a program"),
        ("m.pt.trace.json.gz", gzip.compress(harness_trace({"aten::mm": (99, 5)}).encode())[:99]),
    ],
    ids=["trace", "csv", "json", "packed json", "log", "etdump", "table", "pte", "packed trace"],
)
def test_broken_evidence_is_named_and_does_not_block_the_gate(tmp_path, name, content):
    sides = write(tmp_path / "a", run_files()), write(tmp_path / "b", run_files() | {name: content})
    assert run("compare", *sides, "--check").code == 0
    ingested = run("ingest", sides[1], "--store", tmp_path / "store")
    assert name in ingested.out + ingested.err


def test_counters_are_told_in_words(bench, tmp_path):
    explanation = explained(bench, tmp_path, run_files(), run_files(graph_breaks=7, cudagraph_skips=1))
    assert explanation.series[0]["counters"] == [
        {"name": "graph_breaks", "base": 0, "head": 7},
        {"name": "cudagraph_skips", "base": 0, "head": 1},
    ]
    assert explanation.summary == "Graph breaks went from 0 to 7; CUDA graphs are now skipped."


def test_absent_files_are_asked_for_by_their_flag(bench, tmp_path):
    head = run_files(phases(machine=2), abs_latency=20, speedup=1)
    explanation = explained(bench, tmp_path, run_files(), head)
    assert "Latency rose 100%: neither side has a trace; run the harness with" in explanation.summary
    assert "--export-profiler-trace and an absolute --profiler-trace-name." in explanation.summary
    assert "Compile time rose 100%: base lacks compile phases" in explanation.summary
    assert explanation.line == explanation.summary


@pytest.mark.parametrize(
    ("speedups", "opening"),
    [
        ([2, 2, 2, 2], "In 4 models, eager mode"),
        ([2, 2, 2, 4 / 3], "In 3 of 4 models, eager mode"),
        ([2, 1, 1, 1], "In a, eager mode"),
        ([1.45, 1.45, 1.45, 1.45], "Latency rose 50% in 4 models"),  # eager rose, but only by 9%
    ],
)
def test_eager_comes_first_for_the_models_in_which_it_is_the_reason(bench, tmp_path, speedups, opening):
    head = {model: {"abs_latency": 15, "speedup": one} for model, one in zip("abcd", speedups, strict=True)}
    sides = [{f"{STEM}_performance.csv": results_csv(one)} for one in ({model: {} for model in head}, head)]
    assert explained(bench, tmp_path, *sides).summary.startswith(opening)


def test_a_speedup_that_fell_because_eager_got_faster_is_not_put_down_to_an_operator(bench, tmp_path):
    [one] = explained(bench, tmp_path, run_files(), run_files(speedup=1.5)).series
    assert (
        one["summary"]
        == "Eager mode, which the compiler has no part in, got faster (−25%); speedup fell 25%."
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name two folders"),
        ([HARNESS / "base", "nowhere"], "no folder or file 'nowhere'"),
        (["a", "b", "--alert", "1234"], "not both"),
        (["--alert", "1234"], "Name a store"),
        ([next(HARNESS.glob("base/*/*GPT2*")), HARNESS / "head"], "is not a profiler trace"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    result = run("explain", *arguments)
    assert (result.code, message in result.err) == (2, True)


def test_an_alert_is_answered_across_its_models(bench, tmp_path):
    for night in range(12):
        slow = {"_compile.compile_inner": 9} if night >= 9 else {}
        models = {
            f"m{number}": phases(slow if number < 6 else {}, 1 + night % 3 / 200) for number in range(8)
        }
        columns = {
            model: {"compilation_latency": next(iter(times.values()))} for model, times in models.items()
        }
        files = {
            f"{STEM}_performance.csv": results_csv(columns),
            f"{STEM}_performance_compilation_metrics.csv": phases_csv(models),
        }
        bench.ingest(write(tmp_path / str(night), files), commit=f"c{night}", time=f"2026-01-{night + 1:02}")
    [alert] = run("alerts", "--store", tmp_path / "store", "--format", "json").json
    answer = run("explain", "--alert", alert["id"], "--store", tmp_path / "store", "--format", "json").json
    assert "in 6 models: Dynamo's own time (_compile.compile_inner) rose 4.5×" in answer["summary"]
    assert "the scheduler stayed" in answer["summary"]
    assert [names(one["phases"]) for one in answer["series"]] == [["_compile.compile_inner"]] * 6
    assert [one["model"] for one in bench.explain(alert=alert["id"], model="m2").series] == ["m2"]
    with pytest.raises(BenchlensError, match="ffffffff"):
        bench.explain(alert="ffffffff")


def test_a_failure_or_another_batch_size_never_reads_as_nothing_moved(bench, tmp_path):
    name, usual = f"{STEM}_performance.csv", results_csv({"m": {}, "other": {}})
    head = results_csv({"m": {"abs_latency": 20}, "other": {"speedup": 0}}).replace("m,4,", "m,8,")
    summary = explained(bench, tmp_path, {name: usual}, {name: head}).summary
    assert "cannot be compared: batch size" in summary
    assert "other newly fails" in summary
    assert "No result moved" not in summary


def test_the_stories_of_the_sample_are_found(sample_host):
    bench = Workspace(sample_host.context)
    [lasting] = [alert for alert in bench.alerts().itertuples() if "BertForMaskedLM" in alert.models]
    assert bench.explain(alert=lasting.id).line.startswith("In 3 models, attention is no longer fused")
    assert "new graph break at modeling_t5.py:712" in bench.explain(None, "fuse-attention").line
    [phone] = [alert for alert in bench.alerts().itertuples() if alert.models == ["ic4"]]
    assert "avg_pool2d left XNNPACK" in bench.explain(alert=phone.id).summary
    assert {name for one in bench.explain(None, "wider-fusion").series for name in names(one["phases"])} == {
        FUSION
    }
    [improvement] = bench.steps(model="convnext_base", metric="abs_latency").itertuples()
    driver = bench.explain(improvement.previous_commit, improvement.commit, model="convnext_base").environment
    assert driver == [{"name": "driver", "base": "570.133.20", "head": "580.82.07"}]


def test_the_model_dialog_and_the_alert_say_why(sample_host):
    alerts = Workspace(sample_host.context).alerts()
    [newest] = [
        alert.id
        for alert in alerts.itertuples()
        if alert.title.startswith("Latency") and alert.models == ["resnet50"]
    ]
    model = "open_model=resnet50&open_backend=inductor_with_cudagraphs&open_dtype=bfloat16&metric=abs_latency"
    for address in (f"alerts?alert={newest}", f"models?{model}"):
        assert "nchwToNhwcKernel is called 10× as often" in show(sample_host, address).text
