"""Warm a model up with and without the compiler, time the two in turn, and only then profile."""

import gc
import logging
import os
import platform
import timeit
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import is_dataclass
from functools import cache, partial
from math import ceil
from operator import truediv
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.utils import counters
from torch._inductor import async_compile, cpu_vec_isa, utils
from torch._logging import _internal, structured
from torch.utils._pytree import tree_leaves
from torch.utils.benchmark import timer

from benchlens.errors import BenchlensError

_EAGER, _COMPILED = "force_eager", "default"  # PyTorch's stances. They also govern what the user compiled
_QUIET_CALLS, _MOST_CALLS = 3, 50  # of a warm-up. A CUDA graph is recorded on the second call
_SAMPLE_SECONDS, _FEWEST_SAMPLES, _PROFILED_CALLS = 0.02, 5, 10
_REMOTE_CACHES = ("fx_graph_remote_cache", "autotune_remote_cache", "bundled_autotune_remote_cache")
_started: set[str] = set()


class Step:
    """One call of a model, with its backward pass in training."""

    def __init__(self, model: Any, inputs: Any, train: Any, options: Mapping[Any, Any]) -> None:
        self.model, self.train, self.options = model, train, options
        self.inputs = dict(inputs) if isinstance(inputs, Mapping) else inputs
        self.module = getattr(model, "__self__", model)
        self.tensors = _tensors([self.inputs, self.module])
        self.device = next((one.device for one in self.tensors if not one.is_cpu), torch.device("cpu"))
        gpus = [] if self.device.type == "cpu" else [self.device]
        self.same_random_numbers = partial(torch.random.fork_rng, gpus, device_type=self.device.type)
        try:
            self.compiled = torch.compile(model, **options)
        except Exception as error:
            raise BenchlensError(f"torch.compile refuses this model or its options: {error}") from None

    def copy(self) -> "Step":
        """Weights, buffers, gradients and inputs all change in use, and the user's must not."""
        # deepcopy refuses a tensor that was computed from others, unless it finds the copy made.
        made = {id(one): one.detach().clone().requires_grad_() for one in self.tensors if not one.is_leaf}
        own = Step(*deepcopy((self.model, self.inputs), made), self.train, self.options)
        if isinstance(own.module, torch.nn.Module) and not own.train:
            own.module.eval()
        return own

    def caller(self, stance: str) -> Callable[[], Any]:
        model, inputs = self.model if stance == _EAGER else self.compiled, self.inputs
        kwargs = inputs if isinstance(inputs, dict) else {}
        args = inputs if isinstance(inputs, tuple) else () if kwargs is inputs else (inputs,)
        # Not ones: the sum of a softmax or a norm is constant, and its gradients would be mere rounding.
        gradient = cache(lambda shape, **like: torch.arange(shape.numel()).cos().view(shape).to(**like))

        def train() -> Any:
            torch.compiler.cudagraph_mark_step_begin()
            for tensor in self.tensors:
                tensor.grad = None
            output = model(*args, **kwargs)
            loss = self.train(output) if callable(self.train) else output
            ends = [one for one in _tensors(loss) if one.requires_grad]
            if not ends and isinstance(self.module, torch.nn.Module):  # a function may be a whole step
                raise RuntimeError("Nothing that the model returns needs a gradient, so it cannot train.")
            torch.autograd.backward(ends, [gradient(t.shape, device=t.device, dtype=t.dtype) for t in ends])
            return output

        return train if self.train else lambda: model(*args, **kwargs)


def _tensors(value: Any) -> list[Any]:
    leaves = tree_leaves(value)
    modules = [part for one in leaves if isinstance(one, torch.nn.Module) for part in one.modules()]
    inside = [getattr(one, "__dict__", ()) for one in [*modules, *filter(is_dataclass, leaves)]]
    return [one for one in leaves + tree_leaves(inside) if isinstance(one, torch.Tensor)]


def environment(device: Any) -> dict[str, Any]:
    facts = {"torch": torch.__version__, "python": platform.python_version()}
    if hasattr(module := torch.get_device_module(device), "get_device_name"):
        facts["GPU"] = module.get_device_name(device)
    return facts | {"CPU": torch.cpu.get_capabilities().get("cpu_name"), "threads": torch.get_num_threads()}


def measure(step: Step, folder: Path, seconds: float, tolerance: float | None) -> tuple[dict[str, Any], str]:
    """Return the metrics, with the harness's word as `accuracy`, and the text of any error."""
    failure = "eager_fail_to_run"
    try:
        with torch.accelerator.device_index(step.device.index), torch.set_grad_enabled(bool(step.train)):
            expected, _, eager_peak = _warm_up(step, _EAGER)[1:]
            failure = "fail_to_run"
            _start_up(step)
            actual, results = _compiled(step, folder, seconds, eager_peak)
            if _difference(step, expected, actual, tolerance):
                # It may be dropout: Inductor draws other numbers than eager, unless it gives up some speed.
                with _cold_compiler(os.devnull, fallback_random=True):
                    actual = _warm_up(step, _COMPILED)[1]
            if not (difference := _difference(step, expected, actual, tolerance)):
                return results | {"accuracy": "pass" if expected else "pass_due_to_skip"}, ""
            if _difference(step, expected, _warm_up(step, _EAGER)[1], tolerance):
                return results | {"accuracy": "eager_two_runs_differ"}, ""
            return results | {"accuracy": "fail_accuracy"}, difference
    except Exception:
        return {"accuracy": failure}, traceback.format_exc()


def _start_up(step: Step) -> None:
    """A process's first compile loads the compiler, and its first profile slows later launches on a GPU.

    A toy goes first, so that a model's figures do not depend on which other models are asked for.
    """
    options = {key: value for key, value in step.options.items() if key in ("backend", "options")}
    if (kind := repr([step.device, bool(step.train), options])) not in _started:
        _started.add(kind)
        with suppress(Exception), TemporaryDirectory() as folder:  # an error that matters will recur
            if step.device.type != "cpu":
                async_compile.AsyncCompile.wait_pool_ready()
            elif options.get("backend") in (None, "inductor"):
                cpu_vec_isa.pick_vec_isa()  # in the user's own cache, which saves many seconds
            x = torch.ones(16, 16, device=step.device, requires_grad=True)
            _compiled(Step(lambda x: (x @ x).softmax(1), x, bool(step.train), options), Path(folder), 0, 0)


def _compiled(step: Step, folder: Path, seconds: float, eager_peak: float) -> tuple[Any, dict[str, Any]]:
    with _cold_compiler(log := folder / "dedicated_log_torch_trace_0.log"):
        own, outcome, warm_up, peak = _warm_up(step, _COMPILED)
        with step.same_random_numbers():
            eager, compiled = _milliseconds(own, seconds)
            plan = torch.profiler.schedule(wait=0, warmup=1, active=_PROFILED_CALLS, repeat=1)
            with torch.profiler.profile(schedule=plan, record_shapes=True) as profiler:
                for call in [own.caller(_COMPILED)] * (1 + _PROFILED_CALLS):
                    call()
                    timer()  # waits for the device
                    profiler.step()
        profiler.export_chrome_trace(str(folder / "trace.json.gz"))
        memory = {"eager_peak_mem": eager_peak, "dynamo_peak_mem": peak}
        speedups = list(map(truediv, eager, compiled))
        samples = {"abs_latency": compiled, "eager_latency": eager, "speedup": speedups}
        return outcome, {
            **{metric: median(values) for metric, values in samples.items()},
            "samples": samples,
            "compilation_latency": max(0, sum(warm_up) - len(warm_up) * median(compiled) / 1000),
            # Dynamo's own counter misses the commonest break, a branch on a tensor's value.
            "graph_breaks": log.read_bytes().count(b'"name": "dynamo_graph_break_reason"'),
            "unique_graphs": counters["stats"]["unique_graphs"],
            "cudagraph_skips": counters["inductor"]["cudagraph_skips"],
            **(memory | {"compression_ratio": eager_peak / peak} if peak else {}),
        }


def _warm_up(step: Step, stance: str) -> tuple[Step, list[Any], list[float], float]:
    """Call a new copy until it compiles no more. Return it, its first results, the times and its peak GB."""
    memory, seconds, graphs = torch.get_device_module(step.device), list[float](), list[int]()
    if has_peak := hasattr(memory, "max_memory_allocated"):
        gc.collect()
        memory.reset_peak_memory_stats()
        others = memory.memory_allocated()  # such as the user's own copy, and other models
    own = step.copy()
    call = own.caller(stance)
    with torch.compiler.set_stance(stance), step.same_random_numbers():
        while len(graphs) < _MOST_CALLS and (not graphs or graphs.count(graphs[-1]) < _QUIET_CALLS):
            start, output = timer(), call()
            seconds.append(timer() - start)
            if not graphs:  # Gradients count as one tensor, since some are zero but for rounding.
                outcome = [one.detach().to("cpu", copy=True) for one in _tensors(output)]
                gradients = [t.grad.cpu().to_dense().flatten() for t in own.tensors if t.grad is not None]
                outcome += [torch.cat(gradients)] if gradients else []
            del output
            graphs.append(counters["stats"]["unique_graphs"])
    return own, outcome, seconds, (memory.max_memory_allocated() - others) / 1e9 if has_peak else 0


def _milliseconds(step: Step, seconds: float) -> list[list[float]]:
    """Sample eager and compiled in turn, so that drift spares the speedup. A sample is a median of blocks."""
    # Few short blocks are interrupted on a busy CPU. On a GPU, a long one hides the wait at its end.
    block = 0.001 if step.device.type == "cpu" else _SAMPLE_SECONDS
    samples: dict[str, list[float]] = {_EAGER: [], _COMPILED: []}
    calls, end = {stance: step.caller(stance) for stance in samples}, timer() + seconds
    while len(samples[_COMPILED]) < _FEWEST_SAMPLES or timer() < end:
        for stance, own in samples.items():
            with torch.compiler.set_stance(stance):
                clock = timeit.Timer(calls[stance], timer=timer)
                one = min(own) / 1000 if own else min(clock.repeat(2, 1))
                number = ceil(block / one)
                own.append(median(clock.repeat(ceil(_SAMPLE_SECONDS / number / one), number)) / number * 1000)
    return list(samples.values())


def _difference(step: Step, expected: list[Any], actual: list[Any], tolerance: float | None) -> str:
    """Return how they differ, if by more than `tolerance` times a tensor's largest finite value."""
    has_half = any(one.is_floating_point() and one.itemsize < 4 for one in step.tensors + expected)
    usual = 5e-2 if has_half or torch.is_autocast_enabled(step.device.type) else 5e-3
    try:
        for eager, compiled in zip(expected, actual, strict=True):
            size = eager.abs().nan_to_num(0, 0).max() if eager.is_floating_point() and eager.numel() else 0
            slack = float(size) * (usual if tolerance is None else tolerance)
            torch.testing.assert_close(compiled, eager, rtol=0, atol=slack, equal_nan=True)
    except (AssertionError, ValueError) as error:
        return f"Accuracy failed: {error}"
    return ""


@contextmanager
def _cold_compiler(trace: Path | str, **config: bool) -> Iterator[None]:
    """Empty the caches of Dynamo, AOTAutograd, Inductor, Triton and C++, and write a TORCH_TRACE log."""
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(utils.fresh_cache(dir=enter(TemporaryDirectory(prefix="benchlens-")), delete=False))
        enter(torch._inductor.config.patch(dict.fromkeys(_REMOTE_CACHES, False) | config))
        enter(torch._functorch.config.patch(enable_remote_autograd_cache=False))
        enter(patch.dict(counters, clear=True))
        enter(patch.dict(structured.INTERN_TABLE, clear=True))  # each log must define the paths that it uses
        log = enter(closing(logging.FileHandler(trace, "w", encoding="utf-8")))
        log.setFormatter(_internal.TorchLogsFormatter(trace=True))
        enter(patch.object(_internal.trace_log, "handlers", [log]))
        torch._subclasses.FakeTensorMode.cache_clear()
        torch.compiler.reset()
        stack.callback(torch.compiler.reset)
        yield
