"""The compile phases of PyTorch that are known, how they nest, and which names of a CSV header fit a row."""

import math
import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from benchlens.readers.evidence import phases

# Seconds by name or, from a trace, by stack ("outer;inner"), in the order of their start. NaN is unknown.
PhaseTimes = dict[str, float]

FRAME = "_compile.compile_inner"
_ATTEMPTS = "compile_attempt"  # compile_attempt_0, and _1 and on after a graph break
_BACKEND, _AOT = "OutputGraph.call_user_compiler", "create_aot_dispatcher_function"
_FORWARD, _BACKWARD = "compile_fx.<locals>.fw_compiler_base", "compile_fx.<locals>.bw_compiler"
# Inductor's phases run under both of these and are reported as one sum, so the two share their children.
_GRAPH_COMPILERS = "compile_fx"
_FIRST_BACKWARD = "backward._backward_impl"
_AUTOTUNING = "CachingAutotuner.benchmark_all_configs"
_PRE, _JOINT, _POST = (f"_recursive_{kind}_passes" for kind in ("pre_grad", "joint_graph", "post_grad"))
_TRAINING = ("aot_trace_joint_graph", "min_cut_rematerialization_partition")
_LOADING = ("GraphLowering.compile_to_module", "AotCodeCompiler.compile")
_COMPILERS = ("compile_file", "async_compile.precompile")
_OTHER_TUNING = ("CachingAutotuner.coordinate_descent_tuning", "pad_mm_benchmark")
_CAPTURING = ("cudagraphify", "CUDAGraphNode.record")

_CHILDREN = {
    FRAME: [_ATTEMPTS, "build_guards"],
    _ATTEMPTS: ["bytecode_tracing", "insert_deferred_runtime_asserts", _BACKEND],
    "bytecode_tracing": ["get_fake_value", "create_proxy", "variable_builder_call"],
    "variable_builder_call": ["wrap_to_fake_tensor_and_record"],
    "gc": [],
    _BACKEND: ["inductor_import", _PRE, _AOT],
    _AOT: ["aot_collect_metadata", *_TRAINING, _GRAPH_COMPILERS],
    _FIRST_BACKWARD: [_BACKWARD],
    _GRAPH_COMPILERS: [_JOINT, "compile_fx_inner"],
    "compile_fx_inner": ["fx_codegen_and_compile", "cudagraphify"],
    "fx_codegen_and_compile": [
        "additional_fake_tensor_prop",
        _POST,
        "GraphLowering.run",
        "GraphLowering.compile_to_fn",
    ],
    "GraphLowering.compile_to_fn": [*_LOADING],
    "GraphLowering.compile_to_module": ["GraphLowering.codegen", "PyCodeCache.load_by_key_path"],
    "PyCodeCache.load_by_key_path": ["async_compile.wait"],
    "GraphLowering.codegen": ["Scheduler.__init__", "Scheduler.codegen", "PythonWrapperCodegen.generate"],
    "Scheduler.__init__": ["Scheduler.fused_nodes"],
}
_PARENT = {child: parent for parent, children in _CHILDREN.items() for child in children}
_EARLIER_NAMES = {
    "_compile": FRAME,
    "_compile.<locals>.compile_inner": FRAME,
    "compile_fx.<locals>.fw_compiler": _FORWARD,
    "CachingAutotuner.autotune_to_one_config": _AUTOTUNING,
    "WrapperCodeGen.generate": "PythonWrapperCodegen.generate",
}
_ATTEMPT = re.compile(r"compile_attempt_\d+")
_PASS = re.compile(r"pass\.((?:pre_grad|joint_graph|post_grad)_passes)\..*")

# Every compilation that has these at all begins them in this order, before any phase that is not here.
_OPENING = {
    *(FRAME, "compile_attempt_0", "bytecode_tracing", _BACKEND, _AOT, _FORWARD, "GraphLowering.run"),
    *("GraphLowering.compile_to_module", *_CHILDREN["GraphLowering.codegen"]),
}
_LATER_ATTEMPT = re.compile(r"compile_attempt_[1-9]\d*")
_ENDS_A_FRAME = ("build_guards", "gc")
_NEST_LOOSELY = {"bytecode_tracing", "variable_builder_call"}  # their children also call each other
_SLACK, _SLACK_SECONDS = 0.02, 0.01  # children may add up to this much more than their parent


class Component(Enum):
    """A part of the compiler, with the place of its code in PyTorch's repository and its phases.

    Any other phase belongs where its parent does. Some of these have no place in the tree: they run under
    several parents, in part outside all of them, or in parallel.
    """

    DYNAMO = "Dynamo", "torch/_dynamo/", FRAME, "gc"
    AOT_AUTOGRAD = "AOTAutograd", "torch/_functorch/", _AOT, _FIRST_BACKWARD
    INDUCTOR = "Inductor", "torch/_inductor/", _BACKEND, _GRAPH_COMPILERS
    GRAPH_PASSES = "the graph passes", "torch/_inductor/fx_passes/", _PRE, _JOINT, _POST
    LOWERING = "lowering", "torch/_inductor/lowering.py", "GraphLowering.run"
    SCHEDULER = "the scheduler", "torch/_inductor/scheduler.py", "Scheduler.__init__", "Scheduler.codegen"
    CODE_GENERATION = "code generation", "torch/_inductor/codegen/", "GraphLowering.codegen"
    KERNEL_COMPILATION = "kernel compilation", "torch/_inductor/codecache.py", *_LOADING, *_COMPILERS
    AUTOTUNING = "autotuning", "torch/_inductor/runtime/", _AUTOTUNING, *_OTHER_TUNING
    CUDA_GRAPHS = "CUDA graph capture", "torch/_inductor/cudagraph_trees.py", *_CAPTURING

    def __init__(self, label: str, folder: str, *phases: str) -> None:
        self.label, self.folder, self.phases = label, folder, phases


_COMPONENT = {name: component for component in Component for name in component.phases}


class Nested(NamedTuple):
    """One model's times by node: a phase under today's name, or several that share their children."""

    whole: dict[str, float]
    own: dict[str, float]  # outside its known children
    ancestors: dict[str, list[str]]  # nearest first, for the nodes that have a known place
    total: float


def nested(times: PhaseTimes) -> Nested:
    places = _places_among(tuple(times))
    whole = dict.fromkeys(map(node_of, times), 0.0)
    own, by_node = dict(whole), dict[str, list[str]]()
    for name, seconds in times.items():
        node, above = node_of(name), places.get(name, [])
        whole[node] += seconds * (node not in above)  # a phase can run inside itself
        own[node] += seconds
        if above:
            own[above[0]] -= seconds
        if name in places:
            by_node.setdefault(node, [one for one in above if one != node])
    known = {name: seconds for name, seconds in times.items() if not math.isnan(seconds)}
    outermost = sum(known.get(name, 0.0) for name, above in places.items() if not above)
    return Nested(whole, own, by_node, max([outermost, *known.values()]))


def by_name(stacks: PhaseTimes) -> PhaseTimes:
    times: PhaseTimes = {}
    for stack, seconds in stacks.items():
        *outer, name = stack.split(";")
        times[name] = times.get(name, 0.0) + seconds * (name not in outer)
    return times


def current_name(name: str) -> str:
    return _EARLIER_NAMES.get(name, name)


@lru_cache(maxsize=4096)
def node_of(stack: str) -> str:
    if (name := current_name(stack.rpartition(";")[2])) in (_FORWARD, _BACKWARD):
        return _GRAPH_COMPILERS
    return _ATTEMPTS if _ATTEMPT.fullmatch(name) else name


def ancestors(name: str, *, training: bool = False) -> list[str] | None:
    """Return the nodes that a phase runs inside, nearest first, or None when it has no certain place."""
    parent = _PARENT.get(name) or _PARENT.get(node_of(name))
    if name == _JOINT and training:  # they run in the forward compiler for inference, and else beside it
        parent = _AOT
    elif match := _PASS.fullmatch(name):
        parent = f"_recursive_{match[1]}"
    if parent is None:
        return [] if node_of(name) in _CHILDREN else None
    return [parent, *(ancestors(parent, training=training) or ())]


@lru_cache(maxsize=4096)
def component_of(name: str) -> Component | None:
    outwards = [node_of(name), *(ancestors(name) or ())]
    return next((_COMPONENT[one] for one in outwards if one in _COMPONENT), None)


@lru_cache(maxsize=1024)  # a night has few distinct lists
def _places_among(names: tuple[str, ...]) -> dict[str, list[str]]:
    """Return, for each of these phases that has a known place, its ancestors among them."""
    nodes, training = set(map(node_of, names)), not {_BACKWARD, *_TRAINING}.isdisjoint(names)
    places = {name: ancestors(name, training=training) for name in names}
    # With dynamic shapes the backward is compiled at once, and so begins before the frame ends.
    if _BACKWARD in names and {*_ENDS_A_FRAME, _FIRST_BACKWARD} & {*names[names.index(_BACKWARD) :]}:
        places[_BACKWARD] = places.get(_FORWARD) or ancestors(_FORWARD)
    if any(";" in name for name in names):  # a trace saw how they nest
        places = {name: list(map(node_of, name.split(";")[-2::-1])) for name in names}
    return {
        name: [one for one in above if one in nodes] for name, above in places.items() if above is not None
    }


def named_times(table: phases.PhaseTable, model: str) -> PhaseTimes:
    """Return a model's times by phase. It is empty when not even the row's start fits the header.

    The harness writes each model's phases in the order in which they began, under the header of the model
    with the most. A model that skipped a phase, or began two in another order, has its later values shifted.
    """
    names, seconds = table.names, table.seconds[model]
    if table.names_are_certain or not seconds:
        return dict(zip(names, seconds, strict=False))
    # The header was written with the first row of its length. Where even that row does not nest as
    # expected, as with AOTInductor, it is the expectation that is wrong.
    first = next((row for row in table.seconds.values() if len(row) == len(names)), None)
    excused = _NEST_LOOSELY | (_overfull(dict(zip(names, first, strict=True))) if first else set())
    for order in (names, _without_graph_breaks(names)):
        if len(order) == len(seconds):
            times = dict(zip(order, seconds, strict=True))
            if _overfull(times) <= excused and not _has_backward_swapped(times):
                return times
    opening = list(takewhile(lambda name: current_name(name) in _OPENING, names))
    times = dict.fromkeys(names, math.nan) | dict(zip(opening, seconds, strict=False))
    return times if opening and _overfull(times) <= excused else {}


def _without_graph_breaks(names: Sequence[str]) -> list[str]:
    """Return the phases of a model with one frame and one attempt, under the header of one with more."""
    if not any(map(_LATER_ATTEMPT.fullmatch, names)):
        return []
    rest = [name for name in names if name not in _ENDS_A_FRAME and not _LATER_ATTEMPT.fullmatch(name)]
    forward = list(takewhile(lambda name: name not in (_FIRST_BACKWARD, _BACKWARD), rest))
    return [*forward, *(name for name in _ENDS_A_FRAME if name in names), *rest[len(forward) :]]


def _overfull(times: PhaseTimes) -> set[str]:
    """Return the phases that took less time than those inside them."""
    whole, own, *_ = nested(times)
    return {node for node in own if -own[node] > whole[node] * _SLACK + _SLACK_SECONDS}


def _has_backward_swapped(times: PhaseTimes) -> bool:
    """Autotuning begins before the backward compiler in most models, and after it in a few.

    Both rows are equally long. The graph compilers do next to nothing outside their children, which tells.
    """
    written = {current_name(name): name for name in times}
    if _AUTOTUNING not in written or _BACKWARD not in written:
        return False
    autotuning, backward = written[_AUTOTUNING], written[_BACKWARD]
    swapped = times | {autotuning: times[backward], backward: times[autotuning]}
    as_written, as_swapped = (abs(nested(one).own[_GRAPH_COMPILERS]) for one in (times, swapped))
    return as_swapped < as_written / 2 and _GRAPH_COMPILERS not in _overfull(swapped)
