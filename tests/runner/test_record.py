"""`benchlens.record` with the real PyTorch. Most tests use a quick backend that generates no code."""

import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import benchlens
from command_kit import only, run

ROOT = Path(__file__).parents[2]
QUICK = {"backend": "aot_eager", "seconds": 0}


@pytest.fixture(scope="module")
def torch():
    """Not imported at the top, or each worker would load it to collect the tests."""
    return pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch, _own_environment):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHLENS_OUTPUT", str(tmp_path / "out"))
    return tmp_path / "out"


def read(bench, out):
    report = bench.ingest(out)
    assert not report.skipped
    return bench.results()


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def trace_log(out, model):
    [log] = out.glob(f"*/{model}/dedicated_log_torch_trace_*.log")
    return log.read_text()


def test_inductor_compiles_cold_each_time(torch, bench, out):
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()), torch.randn(4, 8)
    results = [benchlens.record(model, x, name=name, seconds=0) for name in ("first", "again")]
    for name in "first", "again":
        log = trace_log(out, name)
        assert '"fx_graph_cache_miss"' in log
        assert '"aotautograd_cache_miss"' in log
        assert '_cache_hit"' not in log
        assert '{"str": [' in log  # it defines its own paths
        assert '"name": "compile_file"' in log  # the C++ compiler ran
    rows = read(bench, out)
    latency = only(rows, model="again", metric="abs_latency")
    assert [latency[key] for key in ("backend", "mode", "device", "unit", "status")] == [
        *("inductor", "inference", "cpu", "ms", "ok")
    ]
    assert latency["value"] == results[1]["abs_latency"] == sorted(latency["samples"])[2]
    eager, speedup = (only(rows, model="again", metric=name) for name in ("eager_latency", "speedup"))
    assert speedup["samples"] == pytest.approx(eager["samples"] / latency["samples"])
    assert only(rows, model="again", metric="compilation_latency")["value"] > 0
    assert only(rows, model="again", metric="accuracy")["detail"] == "pass"
    assert not rows["metric"].str.contains("mem").any()  # a CPU does not tell


def test_latency_is_the_time_of_one_call_on_pytorchs_clock(torch, monkeypatch):
    """The clock is made up: an eager call takes 4 ms, a compiled one 1 ms, and compiling 7 s."""
    now = [0.0]

    def backend(graph, _):
        now[0] += 7

        def compiled(*args):
            now[0] += 0.001
            return graph(*args)

        return compiled

    def model(x):
        if not torch.compiler.is_compiling():
            now[0] += 0.004
        return x + 1

    benchlens.record(model, torch.ones(2), name="m", backend=backend, seconds=0)  # starts the compiler up
    monkeypatch.setattr("timeit.default_timer", lambda: now[0])
    result = benchlens.record(model, torch.ones(2), name="m", backend=backend, seconds=0.5)
    figures = [result[key] for key in ("eager_latency", "abs_latency", "speedup", "compilation_latency")]
    assert figures == pytest.approx([4, 1, 4, 7])
    assert len(result["samples"]["abs_latency"]) > 5


def test_a_graph_break_is_counted_and_each_model_and_config_has_its_own_evidence(torch, bench, tmp_path):
    def whole(x):
        return x.sin().cos()

    def broken(x):
        y = x.sin()
        return (y if y.sum() > 0 else -y).cos().exp()

    for side, model in ("base", whole), ("head", broken):
        os.environ["BENCHLENS_OUTPUT"] = str(tmp_path / side)
        benchlens.record(model, torch.ones(4), name="org/net", **QUICK)
        benchlens.record(whole, torch.ones(4), name="org/net", dynamic=True, **QUICK)
    series = bench.explain(tmp_path / "base", tmp_path / "head").to_dict()["series"]
    assert len({source for one in series for source in one["sources"] if "trace.json" in source}) >= 2
    counters = {one["params"]: {row["name"]: row["head"] for row in one["counters"]} for one in series}
    assert counters.pop("")["graph_breaks"] == 1
    assert not any(counters.values())
    causes = {one["params"]: [cause["kind"] for cause in one["causes"]] for one in series}
    assert "graph_break" in causes.pop("")
    assert not any("graph_break" in kinds for kinds in causes.values())


def test_a_model_that_keeps_recompiling_is_warmed_up_until_it_stops(torch, out):
    class Counting(torch.nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * self.calls

    model = Counting()
    result = benchlens.record(model, torch.ones(2), name="m", recompile_limit=4, **QUICK)
    assert (result["unique_graphs"], result["accuracy"], model.calls) == (4, "pass", 0)
    assert "self.calls" in trace_log(out, "m")


def test_a_model_that_raises_is_a_failed_row_with_its_log_and_the_others_go_on(torch, bench, out):
    def refuse(graph, _):
        raise RuntimeError("no kernel for this")

    x = torch.ones(2, 3)
    benchlens.record(torch.nn.Linear(5, 5), x, name="shapes", **QUICK)
    benchlens.record(lambda x: x + 1, x, name="compile", backend=refuse)
    benchlens.record(lambda x: x + 1, x, name="wrong", backend=lambda *_: lambda x: [x + 1.1], seconds=0)
    benchlens.record(lambda x: x + 1, x, name="fine", **QUICK)
    assert only(read(bench, out), model="fine", metric="speedup")["status"] == "ok"
    failures = bench.failures().set_index("model")
    assert failures["stage"].to_dict() == {"shapes": "eager", "compile": "performance", "wrong": "accuracy"}
    assert "cannot be multiplied" in failures.loc["shapes", "text"]
    assert "no kernel for this" in failures.loc["compile", "text"]
    assert "Accuracy failed" in failures.loc["wrong", "text"]


def test_a_model_that_starts_to_raise_fails_the_gate(torch, tmp_path):
    for side, width in ("base", 3), ("head", 5):
        os.environ["BENCHLENS_OUTPUT"] = str(tmp_path / side)
        benchlens.record(torch.nn.Linear(width, 2), torch.ones(2, 3), name="m", **QUICK)
    assert run("compare", "base", "head", "--format", "json").json["verdict"] == "regressed"


def test_training_checks_gradients_and_changes_nothing_of_the_users(torch, bench, out):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    x = torch.nn.Linear(4, 4)(torch.randn(8, 4))  # not a leaf, which deepcopy refuses
    benchlens.record(lambda x: x + 1, x, name="loads the compiler", **QUICK)

    def state():
        return {
            "weights": {key: value.tolist() for key, value in model.state_dict().items()},
            "modes": (model.training, torch.is_grad_enabled(), torch.get_num_threads()),
            "gradients": [one.grad for one in model.parameters()],
            "random": torch.get_rng_state().tolist(),
            "environment": {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"},
            "counters": repr(torch._dynamo.utils.counters),
            "config": torch._inductor.config.get_config_copy(),
            "log": list(logging.getLogger("torch.__trace").handlers),
        }

    before = state()
    assert benchlens.record(model, x, name="m", train=True, **QUICK)["accuracy"] == "pass"
    assert benchlens.record(model, x, name="m", **QUICK)["accuracy"] == "pass"
    assert state() == before
    assert set(read(bench, out).query("model == 'm'")["mode"]) == {"training", "inference"}

    def doubling_gradients(graph, _):
        return lambda *args: [2 * y - y.detach() for y in graph(*args)]

    result = benchlens.record(
        model[0], x, name="m", train=lambda y: y.square().mean(), backend=doubling_gradients, seconds=0
    )
    assert result["accuracy"] == "fail_accuracy"


def test_a_whole_training_step_gets_copies_of_its_model_and_optimizer(torch):
    model = torch.nn.Linear(2, 2)
    optimizer, weight, seen = torch.optim.SGD(model.parameters(), 0.01), model.weight.tolist(), []

    @torch.compiler.disable
    def update(model, optimizer):
        optimizer.step()
        seen.append(model.weight.tolist())

    def step(model, optimizer, x):
        loss = model(x).square().sum()
        loss.backward()
        update(model, optimizer)
        return loss.detach()

    result = benchlens.record(step, (model, optimizer, torch.ones(2)), name="m", train=True, **QUICK)
    assert result["accuracy"] == "pass"
    assert model.weight.tolist() == weight != seen[0] != seen[1]


def test_dropout_under_inductor_is_checked_with_eagers_random_numbers(torch):
    def backend(graph, _):
        """Like Inductor, it draws other numbers unless it is told to fall back."""
        is_own = not torch._inductor.config.fallback_random
        return lambda *args: (torch.rand(int(is_own) * 99), graph(*args))[1]

    x = torch.ones(64)
    assert benchlens.record(torch.rand_like, x, name="a", backend=backend, seconds=0)["accuracy"] == "pass"


@dataclass
class Output:
    logits: object


@pytest.mark.parametrize(
    ("returned", "word"),
    [
        (lambda x: {"a": [x, x.argmax()], "b": None}, "pass"),
        (lambda x: Output(x + 1), "pass"),
        (lambda x: (x - 1) / (x - 1), "pass"),  # NaN on both sides
        (lambda x: None, "pass_due_to_skip"),
        (lambda x: x * int.from_bytes(os.urandom(4)), "eager_two_runs_differ"),
    ],
)
def test_outputs_of_any_form_are_compared(torch, bench, out, returned, word):
    def model(*, x):
        return returned(x * 1)

    assert benchlens.record(model, {"x": torch.ones(3)}, name="m", **QUICK)["accuracy"] == word
    assert set(read(bench, out)["status"]) == {"ok"}


def test_a_model_that_the_user_compiled_still_has_an_eager_side(torch):
    def wrong(*_):
        return lambda x: [x + 2]

    model = torch.compile(lambda x: x + 1, backend=wrong)
    result = benchlens.record(model, torch.ones(2), name="m", backend=wrong, seconds=0)
    assert result["accuracy"] == "fail_accuracy"


def test_peak_memory_leaves_out_what_others_hold(torch, monkeypatch):
    """The device is made up. Others hold 1 GB on it."""
    peaks = iter([4e9, *[3e9] * 9])
    device = SimpleNamespace(
        reset_peak_memory_stats=lambda: None,
        memory_allocated=lambda: 1e9,
        max_memory_allocated=lambda: next(peaks),
        get_device_name=lambda _: "Made-up GPU",
    )
    monkeypatch.setattr(torch, "get_device_module", lambda _=None: device)
    result = benchlens.record(lambda x: x + 1, torch.ones(2), name="m", **QUICK)
    assert [result[key] for key in ("eager_peak_mem", "dynamo_peak_mem", "compression_ratio")] == [3, 2, 1.5]
    assert json.loads(Path("out/run.json").read_text())["environment"]["GPU"] == "Made-up GPU"


def test_a_second_run_replaces_its_models_and_spares_another_commit(torch, tmp_path, out):
    def commit():
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--message", "m"], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    def latencies(store):
        rows = read(benchlens.connect(tmp_path / store), out).query("metric == 'abs_latency'")
        return list(zip(rows["commit"], rows["model"], rows["value"], strict=True))

    def record(name):
        return benchlens.record(lambda x: x + 1, torch.ones(2), name=name, **QUICK)["abs_latency"]

    subprocess.run(["git", "init", "--quiet"], check=True)
    first = commit()
    benchlens.record(lambda x: 1 / 0, torch.ones(2), name="a", **QUICK)
    (out / "notes.md").write_text("mine")
    hidden, a = record(".b"), record("a")
    assert sorted(latencies("one")) == [(first, ".b", hidden), (first, "a", a)]
    assert not list(out.rglob("error.log"))
    commit()
    with pytest.raises(benchlens.BenchlensError, match="another commit"):
        record("a")
    assert latencies("two") == latencies("one")
    assert (out / "notes.md").read_text() == "mine"


def test_with_no_folder_given_a_process_has_its_own_and_one_that_dies_leaves_a_failure(torch, bench):
    del os.environ["BENCHLENS_OUTPUT"]
    python("import benchlens, os; benchlens.record(lambda: os._exit(9), name='dies')")
    benchlens.record(lambda x: x + 1, torch.ones(2), name="fine", **QUICK)
    rows = read(bench, "benchlens-results")
    assert dict(zip(rows["model"], rows["status"], strict=True)) == {"dies": "failed", "fine": "ok"}
    assert rows["run_id"].nunique() == 2


def test_bad_usage_is_named(torch, out):
    model, x = torch.nn.Linear(2, 2), torch.ones(2)
    benchlens.record(model, x, name="m", **QUICK)
    for arguments, words in [
        ({"name": "a\nb"}, "one line"),
        ({"name": "m", "mdoe": "default"}, "mdoe"),
        ({"name": "m", "mode": "fastest"}, "fastest"),
        ({"name": "m", "inputs": torch.ones(8, 2), **QUICK}, "its own name"),
    ]:
        with pytest.raises(benchlens.BenchlensError, match=words):
            benchlens.record(model, **{"inputs": x} | arguments)
    (out / "run.json").write_text("{")
    with pytest.raises(benchlens.BenchlensError, match=r"run\.json"):
        benchlens.record(model, x, name="m", **QUICK)


def test_only_the_wanted_models_run(torch, out):
    os.environ["BENCHLENS_MODELS"] = "big net\nother"
    for name in "big", "big net":
        benchlens.record(lambda x: x + 1, torch.ones(2), name=name, **QUICK)
    assert [folder.name for folder in out.glob("*/*")] == ["big net"]


def test_it_loads_no_pandas_and_names_the_extra_without_pytorch():
    done = python(
        "import sys, benchlens; record = benchlens.record; print(*sys.modules)\n"
        "sys.modules['torch'] = None; record(print, name='m')"
    )
    assert "benchlens.recording" in done.stdout.split()
    assert not {"pandas", "numpy", "pyarrow", "torch", "benchlens.store"} & set(done.stdout.split())
    assert "BenchlensError: record needs PyTorch" in done.stderr
    assert "[torch]" in done.stderr


def test_the_readmes_example_gets_from_modules_to_a_verdict(torch, monkeypatch):
    """To be quick it takes one model and one run a side, so only what is not timed is certain."""
    section = (ROOT / "README.md").read_text("utf-8").partition("## Your own models")[2]
    script, command = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    shutil.copy(ROOT / "docs/own-models/models.py", ".")
    Path("bench.py").write_text(script)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    quick = ["--model", "encoder", "--max-runs", "2", "--out", "runs", "--format", "json"]
    answer = run(*shlex.split(command)[1:], *quick).json
    assert answer["verdict"] in ("regressed", "cannot_judge", "clean")
    assert {(row["model"], row["outcome"]) for row in answer["rows"]} == {("encoder", "compared")}
    [breaks] = [row for row in answer["rows"] if row["metric"] == "graph_breaks"]
    assert (breaks["base"], breaks["head"]) == (0, 1)
    assert [log.parent.name for log in Path("runs/head").rglob("dedicated_log*")] == ["encoder"]
