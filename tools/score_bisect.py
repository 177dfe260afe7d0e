"""Score the bisection on simulated commits with real noise. Exits 1 when it misses a target.

Usage: python tools/score_bisect.py NOISE.csv [--trials N] [--seed N]

NOISE.csv has a name and then one quiet stretch of a real benchmark on each row, scaled to 100.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchlens.runner.likelihood import Bracket, Slowdown
from benchlens.runner.search import Certainty, Located, OutOfRunsError, SkipReason, search
from benchlens.stats.history import Floats

COMMITS, UNBUILDABLE, MAX_RUNS = 64, 3, 100
CI_GOOD_RUNS, CI_BAD_RUNS = 20, 5
RIGHT, INNOCENT, MEAN_RUNS, NOT_REPRODUCED = 0.95, 0.01, 40, 0.99


@dataclass(frozen=True)
class Scenario:
    name: str
    in_ci: float  # the size of the change that the alert saw
    steps: tuple[float, ...]  # on this machine
    unbuildable_beside_step: bool = False


SCENARIOS = [
    Scenario("15% step", 0.15, (0.15,)),
    Scenario("no change", 0.15, ()),
    Scenario("5% step", 0.05, (0.05,)),
    Scenario("15% step beside a commit that does not build", 0.15, (0.15,), unbuildable_beside_step=True),
    Scenario("15% step that was 30% in CI", 0.30, (0.15,)),
    Scenario("two 15% steps", 0.3225, (0.15, 0.15)),
]


class Trial:
    """One range of commits on one machine, whose runs take a window's points in their real order."""

    def __init__(self, scenario: Scenario, window: Floats, ci_window: Floats, seed: list[int]) -> None:
        random = np.random.default_rng(seed)
        self.guilty = sorted(random.choice(np.arange(1, COMMITS + 1), len(scenario.steps), replace=False))
        self.levels = np.full(COMMITS + 1, random.uniform(-1, 1))  # this machine is not as fast as CI's
        for commit, step in zip(self.guilty, scenario.steps, strict=True):
            self.levels[commit:] += math.log1p(step)
        beside = {at for commit in self.guilty for at in (commit - 1, commit)} - {0, COMMITS}
        others = [at for at in range(1, COMMITS) if at not in beside]
        self.unbuildable = set(random.choice(others, UNBUILDABLE, replace=False))
        if scenario.unbuildable_beside_step:
            self.unbuildable = {*sorted(self.unbuildable)[1:], random.choice(sorted(beside))}
        self.noise = np.roll(window, random.integers(len(window)))
        self.runs, self.built = 0, set[int]()

        # CI is another machine with other noise, and knows the step only from its own few runs.
        ci = np.roll(ci_window, random.integers(len(ci_window)))
        good, bad = ci[:CI_GOOD_RUNS], ci[CI_GOOD_RUNS : CI_GOOD_RUNS + CI_BAD_RUNS]
        step = math.log1p(scenario.in_ci)
        seen = float(np.clip(step + np.median(bad) - np.median(good), step / 2, step * 2))
        self.model = Slowdown(seen)

    def run(self, commit: int) -> float | SkipReason:
        """A build that fails counts as a run."""
        if self.runs >= MAX_RUNS:
            raise OutOfRunsError
        self.runs += 1
        self.built.add(commit)
        if commit in self.unbuildable:
            return SkipReason.NO_BUILD
        return float(self.levels[commit] + self.noise[self.runs % len(self.noise)])


Method = Callable[[Trial], list[Located]]


def benchlens_bisect(trial: Trial) -> list[Located]:
    return search(lambda: trial.model, COMMITS, lambda request: trial.run(request.position))


def git_bisect_run(trial: Trial) -> list[Located]:
    """One run of each commit, held against the midpoint of one run of each end."""
    good, bad = 0, COMMITS
    threshold = (float(trial.run(good)) + float(trial.run(bad))) / 2
    while untried := [at for at in range(good + 1, bad) if at not in trial.built]:
        commit = untried[len(untried) // 2]
        if not isinstance(value := trial.run(commit), SkipReason):
            good, bad = (good, commit) if value > threshold else (commit, bad)
    return [Located(Bracket(good, bad), Certainty.CHECKED)]


def score(method: Method, trial: Trial) -> dict[str, float]:
    steps = method(trial)
    spans = [step.bracket for step in steps]
    blamed = [step.bracket.bad for step in steps if step.is_one_commit]
    innocent = any(commit not in trial.guilty for commit in blamed)
    right = bool(blamed) and blamed == trial.guilty and len(spans) == len(blamed)
    holds = [any(span.good < commit <= span.bad for span in spans) for commit in trial.guilty]
    other = bool(spans) and not right and not innocent
    return {
        "right": right,
        "innocent": innocent,
        "range, true": other and bool(holds) and all(holds),
        "partly or not true": other and not (holds and all(holds)),
        "not reproduced": not spans,
        "runs": trial.runs,
        "builds": len(trial.built),
    }


def measure(method: Method, scenario: Scenario, windows: Floats, trials: int, seed: int) -> dict[str, float]:
    """Take the windows in turn, so that each counts equally."""
    ci_windows = np.random.default_rng(seed).integers(len(windows), size=trials)
    scores = [
        score(method, Trial(scenario, windows[number % len(windows)], windows[ci], [seed, number]))
        for number, ci in enumerate(ci_windows)
    ]
    return {str(name): mean for name, mean in pd.DataFrame(scores).mean().items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("noise", type=Path)
    parser.add_argument(
        "--trials", type=int, default=525, help="of the first two scenarios; others get a fifth"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    windows = np.log(pd.read_csv(arguments.noise, index_col=0).to_numpy(float) / 100)

    rows = {}
    for number, scenario in enumerate(SCENARIOS):
        trials = arguments.trials if number < 2 else arguments.trials // 5
        for name, method in [("benchlens", benchlens_bisect), ("git bisect run", git_bisect_run)]:
            means = measure(method, scenario, windows, trials, arguments.seed)
            rows[scenario.name, name] = {"trials": trials} | means
    table = pd.DataFrame.from_dict(rows, orient="index")
    shares = dict.fromkeys(table.columns[1:-2], "{:.1%}".format)
    print(table.to_string(formatters=shares, float_format="{:.1f}".format))

    step, quiet = (rows[scenario.name, "benchlens"] for scenario in SCENARIOS[:2])
    met = step["right"] >= RIGHT and step["innocent"] < INNOCENT and step["runs"] <= MEAN_RUNS
    return int(not (met and quiet["not reproduced"] >= NOT_REPRODUCED))


if __name__ == "__main__":
    sys.exit(main())
