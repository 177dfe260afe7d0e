import gzip
import itertools
import random

import pytest
from explain_kit import (
    HARNESS,
    OWN,
    STEM,
    explained,
    inserted,
    names,
    phases,
    phases_csv,
    results_csv,
    run_files,
)

FUSION, INIT, DYNAMO = "Scheduler.fused_nodes", "Scheduler.__init__", "_compile.compile_inner"


@pytest.fixture
def moved(bench, tmp_path):
    """Return the phases that moved in each pair. Each is judged alone, as a config of its own."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def explain(*pairs):
        sides = [{}, {}]
        for number, pair in enumerate(pairs):
            for files, times in zip(sides, pair, strict=True):
                files |= run_files(times, stem=STEM.replace("inductor", f"inductor_{number:03}"))
        series = explained(bench, next(folders), *sides).series
        return [one["phases"] for one in sorted(series, key=lambda one: one["backend"])]

    return explain


@pytest.fixture
def blamed(moved):
    return lambda base, head: [(phase["name"], round(phase["delta"], 1)) for phase in moved((base, head))[0]]


def renamed(times, **new):
    return {new.get(name, name): time for name, time in times.items()}


@pytest.mark.parametrize("phase", OWN)
def test_a_fault_in_any_phase_is_put_on_that_phase_alone(blamed, phase):
    assert blamed(phases(), phases({phase: OWN[phase] + 8})) == [(phase, 8)]


def test_a_parent_is_reported_with_its_own_time(moved):
    [[phase]] = moved((phases(), phases({INIT: 9})))
    assert (phase["base"], phase["head"], phase["own"]) == (2, 9, True)


def test_two_faults_come_largest_first_and_a_gain_last(blamed):
    head = phases({FUSION: 9, "GraphLowering.run": 15, "bytecode_tracing": 1})
    assert blamed(phases(), head) == [("GraphLowering.run", 12), (FUSION, 8), ("bytecode_tracing", -3)]


@pytest.mark.parametrize("machine", [0.5, 0.7, 1.4, 2.5])
def test_a_machine_that_slows_every_phase_blames_none(blamed, machine):
    assert blamed(phases(), phases(machine=machine)) == []


def test_noise_blames_nothing_and_hides_no_fault(moved):
    pairs = []
    for seed in range(50):
        rng = random.Random(seed)
        base, head = ({name: time * rng.uniform(0.88, 1.12) for name, time in OWN.items()} for _ in range(2))
        machine = rng.uniform(0.7, 1.4)
        pairs += [(phases(base), phases(own, machine)) for own in (head, head | {FUSION: 12})]
    assert [names(found) for found in moved(*pairs)] == [[], [FUSION]] * 50


def test_a_branch_that_slowed_evenly_is_named_as_a_whole(moved):
    passes = {f"pass.post_grad_passes.p{number}": 0.5 for number in range(10)}

    def side(factor):
        times = phases({"create_aot_dispatcher_function": 5 + 5 * factor})
        return times | {"_recursive_post_grad_passes": 5 * factor} | dict.fromkeys(passes, 0.5 * factor)

    [[phase]] = moved((side(1), side(3)))
    assert (phase["name"], phase["delta"], phase["own"]) == ("_recursive_post_grad_passes", 10, False)


def test_an_unknown_phase_takes_the_blame_from_the_known_one_around_it(blamed):
    base = inserted(phases(), "Scheduler.reorder", 0.5, after=FUSION)
    head = inserted(phases({INIT: 11}), "Scheduler.reorder", 9.5, after=FUSION)
    assert blamed(base, head) == [("Scheduler.reorder", 9)]


def test_an_unknown_phase_around_a_known_one_does_not(blamed):
    base, head = (renamed(times, **{INIT: "Scheduler.setup"}) for times in (phases(), phases({FUSION: 10})))
    assert blamed(base, head) == [(FUSION, 9)]


def test_with_no_known_name_at_all_the_innermost_is_found(blamed):
    base, head = (
        {f"x.{name}": time for name, time in side.items()} for side in (phases(), phases({FUSION: 30}))
    )
    assert blamed(base, head) == [(f"x.{FUSION}", 29)]


def test_a_new_phase_is_blamed_when_it_added_time_and_not_when_it_is_only_newly_timed(blamed):
    assert blamed(phases(), inserted(phases({INIT: 9}), "new_pass", 7, after=FUSION)) == [("new_pass", 7)]
    assert blamed(phases(), inserted(phases(), "new_timer", 3.5, after="Scheduler.codegen")) == []


@pytest.mark.parametrize("old", [{DYNAMO: "_compile"}, {"GraphLowering.run": "Lowering.go"}])
def test_a_renamed_phase_is_the_same_phase(blamed, old):
    assert blamed(renamed(phases(), **old), phases()) == []
    assert blamed(renamed(phases(), **old), phases({FUSION: 9})) == [(FUSION, 8)]


def test_inductor_under_the_backward_compiler_is_not_taken_from_the_forward_one(blamed):
    def side(lowering):
        return {
            "_compile": 12 + lowering / 2,
            "compile_fx.<locals>.fw_compiler": 5 + lowering / 2,
            "GraphLowering.run": lowering,
            "Scheduler.codegen": 9,
            "compile_fx.<locals>.bw_compiler": 5 + lowering / 2,
        }

    assert blamed(side(4), side(20)) == [("GraphLowering.run", 16)]


def test_a_move_too_small_for_one_model_is_found_when_its_whole_config_shares_it(blamed, bench, tmp_path):
    def side(own):
        models = {f"m{number}": phases(own) for number in range(6)}
        return {
            f"{STEM}_performance.csv": results_csv({model: {} for model in models}),
            f"{STEM}_performance_compilation_metrics.csv": phases_csv(models),
        }

    assert blamed(phases(), phases({DYNAMO: 3})) == []
    [series] = explained(bench, tmp_path, side({}), side({DYNAMO: 3}), model="m3").series
    assert series["phases"] == [{"name": DYNAMO, "base": 2, "head": 3, "delta": 1, "own": True}]


def test_a_phase_that_rose_in_many_models_is_told_though_only_latency_moved_enough_to_count(bench, tmp_path):
    def side(own, latency):
        models = {f"m{number}": phases(own) for number in range(6)}
        return {
            f"{STEM}_performance.csv": results_csv({model: {"abs_latency": latency} for model in models}),
            f"{STEM}_performance_compilation_metrics.csv": phases_csv(models),
        }

    summary = explained(bench, tmp_path, side({}, 10), side({DYNAMO: 3}, 13)).summary
    assert f"Dynamo's own time ({DYNAMO}) rose 50% in 6 models" in summary


OLD_HEADER = [
    *("_compile", "OutputGraph.call_user_compiler", "compile_fx.<locals>.fw_compiler", "GraphLowering.run"),
    *("CachingAutotuner.benchmark_all_configs", "compile_fx.<locals>.bw_compiler"),
]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([20, 15, 4, 9, 12, 5.2], ["CachingAutotuner.benchmark_all_configs"]),
        ([20, 15, 4, 9, 5.2], []),  # it was not autotuned, so the backward compiler's time stands too early
        ([20, 15, 4, 9, 5.2, 2], []),  # it was autotuned last
        ([20, 15, 4, 9, 5.2, 12], []),
        ([20, 15, 4, 9, 12, 5.2, 1], []),
        ([30, 15, 4, 9, 5.2], ["_compile"]),  # the opening phases are the same in every row
        ([3, 15, 4], []),
    ],
)
def test_only_the_values_that_a_csv_header_surely_names_are_used(bench, tmp_path, row, expected):
    def side(own):
        rows = [["dev", "name", "batch_size", *OLD_HEADER], ["cuda", "first", 4, 30, 25, 6, 14, 3, 8.1]]
        lines = [",".join(map(str, cells)) + "\n" for cells in [*rows, ["cuda", "m", 4, *own]]]
        return run_files() | {f"{STEM}_performance_compilation_metrics.csv": "".join(lines)}

    [series] = explained(bench, tmp_path, side([20, 15, 4, 9, 2, 5.2]), side(row)).series
    assert names(series["phases"]) == expected


def test_a_shifted_row_blames_nothing_and_points_to_the_json_twin(bench, tmp_path):
    def side(own):
        short = {name: time for name, time in phases(own).items() if name != "GraphLowering.run"}
        return {
            f"{STEM}_performance.csv": results_csv({"m": {"compilation_latency": short[DYNAMO]}, "full": {}}),
            f"{STEM}_performance_compilation_metrics.csv": phases_csv(
                {"full": inserted(phases(), "extra", 0.1, after="bytecode_tracing"), "m": short}
            ),
        }

    [series] = explained(bench, tmp_path, side({}), side({FUSION: 30}), model="m").series
    assert series["phases"] == []
    assert "_compilation_metrics.json" in series["summary"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", ";").replace(".000000", ",000000"),
        lambda text: text.replace(",", "\t") + "\t\t\t\n",
        lambda text: "\n".join('"' + line.replace(",", '","') + '"' for line in text.splitlines()),
        lambda text: text.replace("\ncuda,m,", "\ncuda,other,4,oops\ncuda,m,"),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_gives_the_same_answer(bench, tmp_path, save):
    head, name = run_files(phases({FUSION: 21})), f"{STEM}_performance_compilation_metrics.csv"
    [series] = explained(bench, tmp_path, run_files(phases()), head | {name: save(head[name])}).series
    assert names(series["phases"]) == [FUSION]
    assert series["phases"][0]["delta"] == 20


def test_phases_that_a_database_mixed_with_results_explain_and_are_no_results(bench, tmp_path):
    for side in ("base", "head"):
        (folder := tmp_path / side).mkdir()
        files = sorted((HARNESS / side).glob("*.json.gz"))
        (folder / "export.jsonl").write_bytes(b"".join(gzip.decompress(file.read_bytes()) for file in files))
        bench.ingest(folder)
    assert FUSION in bench.explain(tmp_path / "base", tmp_path / "head").summary
    metrics = set(bench.results()["metric"])
    assert ("speedup" in metrics, FUSION in metrics) == (True, False)


def test_a_backward_that_is_compiled_at_once_lies_inside_aot_autograd(blamed):
    """With dynamic shapes it does not wait for the first backward pass."""

    def times(backward):
        aot = 4 + 6 + backward
        return {
            DYNAMO: aot + 5,
            "OutputGraph.call_user_compiler": aot + 2,
            "create_aot_dispatcher_function": aot,
            "compile_fx.<locals>.fw_compiler_base": 6,
            "compile_fx.<locals>.bw_compiler": backward,
            "build_guards": 1,
            "backward._backward_impl": 0.5,
        }

    assert blamed(times(6), times(30)) == [("compile_fx.<locals>.bw_compiler", 24)]
