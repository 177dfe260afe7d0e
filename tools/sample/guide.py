"""The sample's README and settings, written from the stories so that they cannot fall out of step."""

from collections.abc import Sequence

from sample import stories
from sample.nights import NEWEST, NIGHTS, midnight, nightly
from sample.tensors import SOFTMAX

TITLE = "# Synthetic sample"
_HEADER = "| Story | Models | Config | When |\n|---|---|---|---|"
_INDUCTOR = {
    stories.REGRESSION: "Lasting regression: speedup −18%, latency +22%",
    stories.NEW_REGRESSION: "New regression: latency +9%",
    stories.IMPROVEMENT: "Improvement: latency −13%",
    stories.DRIFT: "Slow drift: latency +0.3% a night, +12% in all",
    stories.SLOWER_EAGER: "Speedup +30%, only because eager got slower",
    stories.NOISY: "Noisy: latency scatters by 8%",
    stories.NAN: "New failure: NaN in the output fails the accuracy check",
    stories.OUT_OF_MEMORY: "Lasting failure: out of GPU memory in the performance run",
    stories.KILLED: "Killed by signal 9: no CSV row, so only the log tells",
    stories.BROKEN_IN_EAGER: "Broken in eager",
    stories.FLAKY: "Flaky accuracy",
}
_EXECUTORCH = {
    stories.PHONE_REGRESSION: "Lasting regression on the quiet phone: latency +16%",
    stories.EXPORT_FAILURE: "Export fails on a missing out variant; the upload step then fails too",
    stories.DEVICE_FAILURE: "Device failure: the app crashes on one phone",
    stories.LOAD_FAILURE: "`load_status` 20 (operator missing), since fixed",
}


def readme() -> str:
    lost, branch, rerun = stories.LOST_SHARD, stories.BRANCH_RUN, stories.RERUN
    fusion, (old_driver, new_driver) = stories.FUSION_RUN, stories.DRIVERS
    return f"""\
{TITLE}

Everything here is synthetic: the numbers, commits, failures and logs are invented. Only the file formats,
the names of models and devices, and the issue links in `benchlens.toml` are real.
`python tools/make_sample.py` regenerates this folder, this page included.

It covers {len(NIGHTS)} nights, {midnight(0):%Y-%m-%d} to {midnight(NEWEST):%Y-%m-%d}. \
Each is named `<date>_<commit>`; the newest two are folders
and the rest are zips. Each run has a `run.json`. A job's log is under `logs/` on each night that it has a
failure, and on the night before.

## Inductor

Latency scatters by 0.3 to 0.8% and compile time by 3%. `inductor_max_autotune` runs on Sundays only.

{_table("inductor", _INDUCTOR)}

- **Lost shard.** Shard {lost.shard} of {lost.shards} of {lost.suite} on {lost.device} \
is absent on {_night("inductor", stories.LOST_SHARD_NIGHT)}:
  {_names([model.name for model in lost.models])}.
- **Branch run.** `{branch.branch}` (`{branch.commit[:7]}`) is off main at \
{_night("inductor", branch.night)}. It ran on demand, on
  {_names(stories.BRANCH_SCOPE.models)} ({", ".join(stories.BRANCH_SCOPE.where)}).
  The latency of {_names(stories.BRANCH_REGRESSION.models)} is 25% higher.
- **Late re-run.** The commit of {_night("inductor", rerun.night)} ran again on {rerun.time:%Y-%m-%d}, \
with a higher run id.
- **Tensor dump.** In the newest night's `logs/aoti_tensors_{stories.DUMPED_MODEL}.log`, NaN first arises in
  the second launch of `{SOFTMAX.name}`. The night before has its healthy twin.

### What `benchlens explain` finds

- **Attention.** In the lasting regression it is no longer fused: a flash attention kernel gives way to a
  softmax and more matrix products. Each story here has traces on its first bad run and on the night before.
- **A kernel.** In the new regression, one is called ten times as often.
- **A graph break.** On `{branch.branch}` there is a new one, and the GPU idles while Python runs.
- **A lost delegate.** In ExecuTorch's lasting regression, below, the average pooling left XNNPACK.
- **A compile phase.** `{fusion.branch}` (`{fusion.commit[:7]}`) is off main at \
{_night("inductor", fusion.night)}. It ran on demand, on
  {_names(stories.SLOW_FUSION.models)} ({", ".join(stories.SLOW_FUSION.where)}).
  Their compile time is 60% higher, all of it in `Scheduler.fused_nodes`.
- **A driver.** It goes from {old_driver} to {new_driver} on {_night("inductor", stories.DRIVER_NIGHT)}, \
the night of the improvement.

## ExecuTorch

Android and iOS are two runs of one commit. Latency scatters by 0.9% on the private phone and by 6 to 13% on
the public ones.

{_table("executorch", _EXECUTORCH)}

- **iOS-only commit.** Android did not run on {_night("executorch", stories.IOS_ONLY_NIGHT)}.
- **Disabled configs.** These are listed in `benchlens.toml` and absent from every plan and result:
  {", ".join(f"`{model}` on {backend}" for model, backend in stories.DISABLED)}.
"""


def settings() -> str:
    models = ", ".join(f'"{model}"' for model in stories.NAN.models)
    header = "# Settings of the synthetic sample. It names no repository, because its commits are invented.\n"
    disabled = [
        f'[[disabled]]\nproject = "executorch"\nmodel = "{model}"\nbackend = "{backend}"\n'
        f'issue = "https://github.com/pytorch/executorch/issues/{issue}"\n'
        for (model, backend), issue in stories.DISABLED.items()
    ]
    alerts = "[alerts]\nexpect_runs = false  # the sample ends on a fixed day\n"
    return "\n".join([header, alerts, f"[groups]\nvision_transformers = [{models}]\n", *disabled])


def _table(project: str, told: dict[stories.Story, str]) -> str:
    rows = [
        f"| {words} | {_names(story.models)} | {', '.join(story.where) or 'all'} "
        f"| {_when(project, story.nights)} |"
        for story, words in told.items()
    ]
    return "\n".join([_HEADER, *rows])


def _when(project: str, nights: Sequence[int]) -> str:
    if nights == NIGHTS:
        return "throughout"
    if nights == NIGHTS[nights[0] :]:
        return f"since {_night(project, nights[0])}"
    return ", ".join(_night(project, night) for night in nights)


def _night(project: str, night: int) -> str:
    return f"{midnight(night):%Y-%m-%d} (`{nightly(project, night).commit[:7]}`)"


def _names(models: Sequence[str]) -> str:
    return ", ".join(f"`{model}`" for model in models)
