"""The compile phases of PyTorch that are known, how they nest, and which names of a CSV header fit a row."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from benchlens.readers.evidence import phases

PhaseTimes = dict[str, float]  # in the order in which they began; NaN for one whose time is not known


class Component(Enum):
    """A part of the compiler, with the place of its code in PyTorch's repository."""

    DYNAMO = "Dynamo", "torch/_dynamo/"
    AOT_AUTOGRAD = "AOTAutograd", "torch/_functorch/"
    INDUCTOR = "Inductor", "torch/_inductor/"
    GRAPH_PASSES = "the graph passes", "torch/_inductor/fx_passes/"
    LOWERING = "lowering", "torch/_inductor/lowering.py"
    SCHEDULER = "the scheduler", "torch/_inductor/scheduler.py"
    CODE_GENERATION = "code generation", "torch/_inductor/codegen/"
    KERNEL_COMPILATION = "kernel compilation", "torch/_inductor/codecache.py"
    AUTOTUNING = "autotuning", "torch/_inductor/runtime/"
    CUDA_GRAPHS = "CUDA graph capture", "torch/_inductor/cudagraph_trees.py"

    def __init__(self, label: str, folder: str) -> None:
        self.label, self.folder = label, folder


class KnownPhase(NamedTuple):
    parent: str | None
    component: Component


FRAME = "_compile.compile_inner"
ATTEMPTS = "compile_attempt"  # compile_attempt_0, and _1 and on after a graph break
FORWARD, BACKWARD = "compile_fx.<locals>.fw_compiler_base", "compile_fx.<locals>.bw_compiler"
# Inductor's phases run under both of these and are reported as one sum, so the two share their children.
GRAPH_COMPILERS = "compile_fx"
AUTOTUNING = "CachingAutotuner.benchmark_all_configs"

# A phase's name, its component and its children. A child belongs to its parent's component unless it is
# listed here with another.
_TREE: dict[str, tuple[Component, list[str]]] = {
    FRAME: (Component.DYNAMO, [ATTEMPTS, "build_guards"]),
    ATTEMPTS: (
        Component.DYNAMO,
        ["bytecode_tracing", "insert_deferred_runtime_asserts", "OutputGraph.call_user_compiler"],
    ),
    "bytecode_tracing": (Component.DYNAMO, ["get_fake_value", "create_proxy", "variable_builder_call"]),
    "variable_builder_call": (Component.DYNAMO, ["wrap_to_fake_tensor_and_record"]),
    "gc": (Component.DYNAMO, []),
    "OutputGraph.call_user_compiler": (
        Component.INDUCTOR,
        ["inductor_import", "_recursive_pre_grad_passes", "create_aot_dispatcher_function"],
    ),
    "create_aot_dispatcher_function": (
        Component.AOT_AUTOGRAD,
        ["aot_collect_metadata", "aot_trace_joint_graph", "min_cut_rematerialization_partition", FORWARD],
    ),
    "backward._backward_impl": (Component.AOT_AUTOGRAD, [BACKWARD]),
    GRAPH_COMPILERS: (Component.INDUCTOR, ["compile_fx_inner"]),
    "compile_fx_inner": (Component.INDUCTOR, ["fx_codegen_and_compile", "cudagraphify"]),
    "fx_codegen_and_compile": (
        Component.INDUCTOR,
        [
            "additional_fake_tensor_prop",
            "_recursive_post_grad_passes",
            "GraphLowering.run",
            "GraphLowering.compile_to_fn",
        ],
    ),
    "_recursive_pre_grad_passes": (Component.GRAPH_PASSES, []),
    "_recursive_post_grad_passes": (Component.GRAPH_PASSES, []),
    "GraphLowering.run": (Component.LOWERING, []),
    "GraphLowering.compile_to_fn": (
        Component.INDUCTOR,
        ["GraphLowering.compile_to_module", "AotCodeCompiler.compile"],
    ),
    "GraphLowering.compile_to_module": (
        Component.KERNEL_COMPILATION,
        ["GraphLowering.codegen", "PyCodeCache.load_by_key_path"],
    ),
    "AotCodeCompiler.compile": (Component.KERNEL_COMPILATION, []),
    "PyCodeCache.load_by_key_path": (Component.KERNEL_COMPILATION, ["async_compile.wait"]),
    "GraphLowering.codegen": (
        Component.CODE_GENERATION,
        ["Scheduler.__init__", "Scheduler.codegen", "PythonWrapperCodegen.generate"],
    ),
    "Scheduler.__init__": (Component.SCHEDULER, ["Scheduler.fused_nodes"]),
    "Scheduler.codegen": (Component.SCHEDULER, []),
    "cudagraphify": (Component.CUDA_GRAPHS, []),
}
# The joint graph's passes run in the forward compiler for inference, and beside it for training.
JOINT_PASSES = "_recursive_joint_graph_passes"
# These run under several parents, in part outside all of them, or in parallel.
_UNPLACED = {
    AUTOTUNING: Component.AUTOTUNING,
    "CachingAutotuner.coordinate_descent_tuning": Component.AUTOTUNING,
    "pad_mm_benchmark": Component.AUTOTUNING,
    "compile_file": Component.KERNEL_COMPILATION,
    "async_compile.precompile": Component.KERNEL_COMPILATION,
    "CUDAGraphNode.record": Component.CUDA_GRAPHS,
}
_EARLIER_NAMES = {
    "_compile": FRAME,
    "_compile.<locals>.compile_inner": FRAME,
    "compile_fx.<locals>.fw_compiler": FORWARD,
    "CachingAutotuner.autotune_to_one_config": AUTOTUNING,
    "WrapperCodeGen.generate": "PythonWrapperCodegen.generate",
}
_ATTEMPT = re.compile(r"compile_attempt_\d+")
_PASS = re.compile(r"pass\.((?:pre_grad|joint_graph|post_grad)_passes)\..*")

_KNOWN = {name: KnownPhase(None, component) for name, (component, _) in _TREE.items()} | {
    child: KnownPhase(parent, _TREE.get(child, (component,))[0])
    for parent, (component, children) in _TREE.items()
    for child in children
}

# Every compilation that has these at all begins them in this order, before any phase that is not here.
_OPENING = {
    *(FRAME, "compile_attempt_0", "bytecode_tracing", "OutputGraph.call_user_compiler"),
    *("create_aot_dispatcher_function", FORWARD, "GraphLowering.run"),
    *("GraphLowering.compile_to_module", "Scheduler.__init__", "Scheduler.codegen"),
    "PythonWrapperCodegen.generate",
}
_LATER_ATTEMPT = re.compile(r"compile_attempt_[1-9]\d*")
_ENDS_A_FRAME = ("build_guards", "gc")
_NEST_LOOSELY = {"bytecode_tracing", "variable_builder_call"}  # their children also call each other
_SLACK, _SLACK_SECONDS = 0.02, 0.01  # children may add up to this much more than their parent


def current_name(name: str) -> str:
    """Return what today's PyTorch calls a phase."""
    return _EARLIER_NAMES.get(name, name)


def node_of(name: str) -> str:
    """Return the name under which a phase has its children, which it may share with other phases."""
    if name in (FORWARD, BACKWARD):
        return GRAPH_COMPILERS
    return ATTEMPTS if _ATTEMPT.fullmatch(name) else name


@lru_cache(maxsize=4096)
def known_phase(name: str, *, training: bool = False) -> KnownPhase | None:
    """Return a phase's place in the tree, or None when it has no certain one."""
    if name == JOINT_PASSES:
        parent = "create_aot_dispatcher_function" if training else GRAPH_COMPILERS
        return KnownPhase(parent, Component.GRAPH_PASSES)
    if match := _PASS.fullmatch(name):
        return KnownPhase(f"_recursive_{match[1]}", Component.GRAPH_PASSES)
    if name in (FORWARD, BACKWARD):
        return _KNOWN[name]._replace(component=Component.INDUCTOR)
    return _KNOWN.get(node_of(name))


def ancestors(name: str, *, training: bool = False) -> list[str]:
    """Return the nodes that a phase is known to run inside, nearest first."""
    found = []
    while (known := known_phase(name, training=training)) and known.parent:
        found.append(known.parent)
        name = FORWARD if known.parent == GRAPH_COMPILERS else known.parent
    return found


def component_of(name: str) -> Component | None:
    known = known_phase(current_name(name))
    return known.component if known else _UNPLACED.get(current_name(name))


@dataclass(frozen=True)
class Nesting:
    """How one list of phases nests. Phases are given by their place in that list."""

    members: dict[str, list[int]]  # by node, in the order in which they began
    children: dict[str, list[int]]  # by node
    ancestors: dict[str, list[str]]  # by node, for the nodes that have a known place
    outermost: list[int]

    def whole(self, seconds: Sequence[float]) -> dict[str, float]:
        return {node: sum(map(seconds.__getitem__, places)) for node, places in self.members.items()}

    def own(self, seconds: Sequence[float]) -> dict[str, float]:
        """Return each node's time outside its known children."""
        own = self.whole(seconds)
        for node, children in self.children.items():
            own[node] -= sum(map(seconds.__getitem__, children))
        return own


@lru_cache(maxsize=1024)  # a night has few distinct lists
def nesting_of(names: tuple[str, ...]) -> Nesting:
    training = not {BACKWARD, "aot_trace_joint_graph", "min_cut_rematerialization_partition"}.isdisjoint(
        names
    )
    nodes = [node_of(name) for name in names]
    nesting = Nesting({}, {}, {}, [])
    for place, (name, node) in enumerate(zip(names, nodes, strict=True)):
        nesting.members.setdefault(node, []).append(place)
        if known_phase(name):
            above = [ancestor for ancestor in ancestors(name, training=training) if ancestor in nodes]
            nesting.ancestors.setdefault(node, above)
            (nesting.children.setdefault(above[0], []) if above else nesting.outermost).append(place)
    return nesting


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
    forward = list(takewhile(lambda name: name not in ("backward._backward_impl", BACKWARD), rest))
    return [*forward, *(name for name in _ENDS_A_FRAME if name in names), *rest[len(forward) :]]


def _own_and_whole(times: Mapping[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    nesting = nesting_of(tuple(map(current_name, times)))
    seconds = list(times.values())
    return nesting.own(seconds), nesting.whole(seconds)


def _overfull(times: Mapping[str, float]) -> set[str]:
    """Return the phases that took less time than those inside them."""
    own, whole = _own_and_whole(times)
    return {node for node in own if -own[node] > whole[node] * _SLACK + _SLACK_SECONDS}


def _has_backward_swapped(times: PhaseTimes) -> bool:
    """Autotuning begins before the backward compiler in most models, and after it in a few.

    Both rows are equally long. The graph compilers do next to nothing outside their children, which tells.
    """
    written = {current_name(name): name for name in times}
    if AUTOTUNING not in written or BACKWARD not in written:
        return False
    autotuning, backward = written[AUTOTUNING], written[BACKWARD]
    swapped = times | {autotuning: times[backward], backward: times[autotuning]}
    as_written, as_swapped = (abs(_own_and_whole(one)[0][GRAPH_COMPILERS]) for one in (times, swapped))
    return as_swapped < as_written / 2 and GRAPH_COMPILERS not in _overfull(swapped)
