"""Settling a comparison with more runs, made elsewhere. All is synthetic."""

import numpy as np
import pytest

from benchlens.stats.change import shift_between
from command_kit import run

FILE = "inductor_torchbench_amp_training_cuda_performance.csv"


def write(folder, **slower):
    folder.mkdir(parents=True)
    lines = [f"cuda,{model},8,{2 / times},{10 * times}\n" for model, times in slower.items()]
    (folder / FILE).write_text("dev,name,batch_size,speedup,abs_latency\n" + "".join(lines))


def test_compare_gives_the_command_whose_runs_then_settle_it(tmp_path):
    base, head = tmp_path / "base", tmp_path / "head"
    write(base, resnet50=1, vgg16=1)
    write(head, resnet50=1.07, vgg16=1)
    answer = run("compare", base, head, "--format", "json").json
    [command] = answer["rerun_commands"]
    assert answer["rerun"] == ["resnet50"]
    assert command.startswith("python benchmarks/dynamo/torchbench.py --performance")
    assert command.endswith(f'--only resnet50 --output "$BENCHLENS_OUTPUT"/{FILE}')
    assert all(command in run("compare", base, head, "--format", form).out for form in ("table", "markdown"))

    for name in ("run-2", "run-3"):
        write(base / name, resnet50=1)
        write(head / name, resnet50=1.07)
    answer = run("compare", base, head, "--format", "json").json
    assert (answer["verdict"], answer["rerun_commands"]) == ("regressed", [])


@pytest.mark.parametrize("runs", [3, 8, 40])
def test_95_in_100_intervals_hold_the_true_change(runs):
    rng = np.random.default_rng(runs)
    sides = rng.normal(0, 0.05, (500, 2, 1, runs))
    shifts = [shift_between(*one) for one in sides]  # each alone, with no other series to lean on
    assert np.mean([abs(one.size) <= one.margin() for one in shifts]) > 0.92


def test_a_ruined_run_does_not_hide_a_change_but_one_among_the_other_side_does():
    head = np.array([[0.050, 0.051, 0.052, 0.053]])
    assert shift_between(np.array([[0, 0.001, 0.002, 3]]), head).ranks_agree
    assert not shift_between(np.array([[0, 0.001, 0.002, 0.054]]), head).ranks_agree
