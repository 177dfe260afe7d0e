"""What the Inductor harness would have found for one model in one run."""

from dataclasses import dataclass

from sample import stories
from sample.nights import Run, seeded
from sample.suites import AOT, AUTOTUNE, CPU, CUDAGRAPHS, DEFAULT, DYNAMIC, Config, Model

# The share of a model's usual gain over eager that a backend gets, and its relative compile time.
_GAIN = {CUDAGRAPHS: 1.0, DEFAULT: 0.6, DYNAMIC: 0.85, AOT: 1.1, AUTOTUNE: 1.25}
_COMPILE_COST = {CUDAGRAPHS: 1.0, DEFAULT: 0.93, DYNAMIC: 1.3, AOT: 1.5, AUTOTUNE: 4.5}
_LATENCY_STEPS = [stories.REGRESSION, stories.NEW_REGRESSION, stories.IMPROVEMENT]


@dataclass(frozen=True)
class Result:
    model: Model
    failure: stories.Story | None
    speedup: float
    latency: float
    compile_time: float
    eager_memory: float
    memory: float
    calls: int
    graph_breaks: int

    @property
    def accuracy(self) -> str:
        if self.failure is stories.BROKEN_IN_EAGER:
            return "eager_fail_to_run"
        return "fail_accuracy" if self.failure in (stories.NAN, stories.FLAKY) else "pass"

    @property
    def timed(self) -> bool:
        return self.failure not in (stories.BROKEN_IN_EAGER, stories.OUT_OF_MEMORY)


def measure(model: Model, config: Config, run: Run) -> Result:
    series, tonight = seeded(model.name, *config), seeded(model.name, *config, run.id)
    key = (model.name, config, run.night)
    share = 1.0 if config.mode == "training" else 0.32  # of a training step's time and memory
    eager = model.eager_ms * share * (14 if config.device == CPU else 1)
    latency = eager / (1 + (model.speedup - 1) * _GAIN[config.backend] * series.uniform(0.88, 1.12))
    noise = series.uniform(0.003, 0.008)
    latency *= tonight.lognormvariate(0, 0.08 if stories.NOISY.hits(*key) else noise)
    latency *= _planted_slowdown(model, config, run)
    eager *= tonight.lognormvariate(0, noise / 2) * stories.SLOWER_EAGER.scale(*key)
    compile_time = model.compile_s * _COMPILE_COST[config.backend] * share**0.6
    if run == stories.FUSION_RUN:
        compile_time *= stories.SLOW_FUSION.scale(*key)
    new_break = run == stories.BRANCH_RUN and stories.BRANCH_REGRESSION.hits(*key)
    return Result(
        model,
        failure=next((story for story in stories.FAILURES if story.hits(*key)), None),
        speedup=eager / latency,
        latency=latency,
        compile_time=compile_time * tonight.lognormvariate(0, 0.03),
        eager_memory=model.eager_gb * share,
        memory=model.eager_gb * share / series.uniform(0.88, 1.22),
        calls=round(model.compile_s * seeded(model.name).uniform(9, 16)),
        graph_breaks=0 if config.backend == AOT else model.graph_breaks + new_break,
    )


def _planted_slowdown(model: Model, config: Config, run: Run) -> float:
    key = (model.name, config, run.night)
    factor = stories.DRIFT.scale(*key) ** run.night
    for story in [*_LATENCY_STEPS, *([stories.BRANCH_REGRESSION] if run == stories.BRANCH_RUN else [])]:
        factor *= story.scale(*key)
    return factor
