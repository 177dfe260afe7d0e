"""The compile phases of PyTorch that are known, and how they nest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple


class Component(Enum):
    """A part of the compiler, with the place of its code in PyTorch's repository."""

    DYNAMO = "torch/_dynamo/"
    AOT_AUTOGRAD = "torch/_functorch/"
    INDUCTOR = "torch/_inductor/"
    GRAPH_PASSES = "torch/_inductor/fx_passes/"
    LOWERING = "torch/_inductor/lowering.py"
    SCHEDULER = "torch/_inductor/scheduler.py"
    CODE_GENERATION = "torch/_inductor/codegen/"
    KERNEL_COMPILATION = "torch/_inductor/codecache.py"
    AUTOTUNING = "torch/_inductor/runtime/"
    CUDA_GRAPHS = "torch/_inductor/cudagraph_trees.py"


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
