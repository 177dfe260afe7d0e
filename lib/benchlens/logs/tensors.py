"""Read the per-kernel statistics that Inductor's debug printer writes, in JIT and AOTI layouts.

They show where values first go bad, which kernel never returned, and where two runs part.
"""

import math
import re
from dataclasses import dataclass, fields
from itertools import groupby, starmap, zip_longest
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens.logs.text import Log

STATISTICS = ["mean", "min", "max", "std"]
# When a tensor was printed: as an input of the model, or before or after a kernel's launch.
INPUT, BEFORE, AFTER = "input", "before", "after"

_HEADER = re.compile(
    r"(?:inductor: |\[ +)(?:(before|after)_launch(?: - |: )(\S+)|(aoti_model_inputs))(?: - (\S+))?"
)
_FIELD = re.compile(r"^(Mean|Min|Max|Std|Size|Dtype)(?: value)?: +(.*)")
_NUMBER = re.compile(r"-?(?:nan|inf|\d+\.?\d*(?:e[+-]?\d+)?)")
_GRAPH_INPUT = re.compile(r"arg\d+_\d+|primals_\d+|tangents_\d+")
# JIT prints only what these kernels read.
_EXTERNAL = ("extern_kernels.", "torch.ops.")
NO_STATISTICS = (
    "No tensor statistics. AOT_INDUCTOR_DEBUG_INTERMEDIATE_VALUE_PRINTER=2 makes Inductor print them."
)
_UNSEEN = "The log does not show what made it."

# Statistics are printed to six digits, and reductions reorder from run to run.
_TOLERANCE = 1e-4


@dataclass
class Tensor:
    """A statistic that was not printed is NaN too, so `nan` says whether the tensor holds one."""

    launch: int  # kernel names repeat, so a launch is known by its position; model inputs are launch 0
    kernel: str
    phase: str
    buffer: str
    shape: str = ""
    dtype: str = ""
    mean: float = math.nan
    min: float = math.nan
    max: float = math.nan
    std: float = math.nan
    line: int = 0
    written: bool = False  # false for memory that the kernel has yet to fill
    nan: bool = False
    printed: bool = False  # printer level 3 gives only the kernel's name

    @property
    def values(self) -> str:
        """The statistics as text, so that NaN equals NaN."""
        return repr((self.mean, self.min, self.max))


_Launches = dict[int, list[Tensor]]


@dataclass(frozen=True)
class Finding:
    launch: int
    kernel: str
    buffer: str  # "" when it is about the kernel itself
    line: int
    sentence: str
    certain: bool = True  # false when the log shows where a value was first seen, not what made it


@dataclass(frozen=True)
class Divergence:
    launch: int
    kernel: str
    buffer: str  # "" when the kernels differ, not their values
    line_a: int | None  # None in a log that has ended by then
    line_b: int | None
    sentence: str


class Dump(NamedTuple):
    tensors: pd.DataFrame
    origin: Finding | None
    unfinished: Finding | None
    divergence: Divergence | None
    findings: list[tuple[str, int | None]]  # sentences, each with its line


def read_dump(
    log: Log, other: Log | None = None, lines: range | None = None, other_lines: range | None = None
) -> Dump:
    """A job's log may hold several models' statistics. The ranges narrow each log to one of them."""
    tensors = read_tensors(log, lines)
    types = {field.name: field.type for field in fields(Tensor) if field.name != "printed"}
    table = pd.DataFrame([vars(one) for one in tensors if one.printed], columns=list(types)).astype(types)
    origin, unfinished = find_origin(tensors), _find_unfinished(tensors)
    healthy = "No NaN or infinity arises in a written buffer." if len(table) else NO_STATISTICS
    findings: list[tuple[str, int | None]] = [(origin.sentence, origin.line) if origin else (healthy, None)]
    if unfinished:
        findings.append((unfinished.sentence, unfinished.line))
    divergence = None
    if other and len(table):
        others = _launches(read_tensors(other, other_lines))
        divergence = _first_divergence(_launches(tensors), others) if others else None
        said = "The two logs agree at every launch." if others else "The other log has no tensor statistics."
        findings.append((divergence.sentence, divergence.line_a) if divergence else (said, None))
    return Dump(table, origin, unfinished, divergence, findings)


def read_tensors(log: Log, lines: range | None = None) -> list[Tensor]:
    """Return what is printed in these lines, or in the whole log."""
    tensors: list[Tensor] = []
    launches = 0
    for number, text in log.lines(log.matching(f"{_HEADER.pattern}|{_FIELD.pattern}", lines)):
        last = tensors[-1] if tensors else None
        if header := _HEADER.search(text):
            phase, kernel = header[1] or INPUT, header[2] or header[3]
            same_launch = last and last.kernel == kernel and (last.phase, phase) != (AFTER, BEFORE)
            launches += phase != INPUT and not same_launch
            launch = 0 if phase == INPUT else launches
            tensors.append(Tensor(launch, kernel, phase, header[4] or "", line=number))
        elif last and last.buffer and (field := _FIELD.match(text)):
            _read_field(last, field[1].lower(), field[2].strip())
    _mark_written([tensor for tensor in tensors if tensor.printed])
    return tensors


def _read_field(tensor: Tensor, name: str, text: str) -> None:
    tensor.printed = True
    if name == "size":
        tensor.shape = tensor.shape or text.removeprefix("torch.Size(").removesuffix(")")
    elif name == "dtype":
        is_mean = _NUMBER.match(text.removeprefix("tensor("))  # old JIT printed the mean as the dtype
        tensor.dtype = tensor.dtype or ("" if is_mean else text.removeprefix("torch."))
    elif (number := _NUMBER.search(text)) and math.isnan(getattr(tensor, name)):
        setattr(tensor, name, float(number[0]))
        tensor.nan |= name in ("min", "max") and "nan" in number[0]


def _mark_written(tensors: list[Tensor]) -> None:
    """Compare values as well as names: a second pass reuses names, and in-place kernels rename buffers."""
    latest: dict[str, str] = {}
    known: set[str] = set()
    for _, group in groupby(tensors, attrgetter("launch")):
        launch = list(group)
        before = {tensor.buffer: tensor.values for tensor in launch if tensor.phase == BEFORE}
        after = {tensor.buffer: tensor.values for tensor in launch if tensor.phase != BEFORE}
        for tensor in launch:
            unchanged, seen = after.get(tensor.buffer) == tensor.values, tensor.values in known
            # One NaN looks like another. If nothing seems to change, the kernel wrote NaN over NaN.
            was_read = unchanged and (seen or before != after) if tensor.nan else unchanged or seen
            is_input = tensor.kernel.startswith(_EXTERNAL) or bool(_GRAPH_INPUT.fullmatch(tensor.buffer))
            was_output = latest.get(tensor.buffer) == tensor.values
            tensor.written = tensor.phase != BEFORE or is_input or was_output or was_read
        latest |= after
        known.update(after.values())


def ranges_by_launch(tensors: pd.DataFrame) -> pd.DataFrame:
    """Return the finite range and `state` of each launch's outputs, or inputs if only those are printed."""
    written = tensors[tensors["written"]]
    finished = written["launch"].isin(written.loc[written["phase"] == AFTER, "launch"])
    written = written[(written["phase"] == AFTER) | ~finished]
    finite = written.replace([np.inf, -np.inf], np.nan)
    finite["infinite"] = written[["min", "max"]].isin([np.inf, -np.inf]).any(axis=1)
    how = {"kernel": "first", "min": "min", "mean": "mean", "max": "max", "nan": "any", "infinite": "any"}
    launches = finite.groupby("launch", as_index=False).agg(how)
    states = np.select([launches["nan"], launches["infinite"]], ["NaN", "Infinite"], "Finite")
    return launches.assign(state=states)


def _find_unfinished(tensors: list[Tensor]) -> Finding | None:
    returned = {tensor.launch for tensor in tensors if tensor.phase != BEFORE}
    if (one := next((tensor for tensor in tensors if tensor.launch not in returned), None)) is None:
        return None
    sentence = f"{one.kernel} (launch {one.launch}) never returned: it crashed or hung, or the log is cut."
    return Finding(one.launch, one.kernel, "", one.line, sentence)


def find_origin(tensors: list[Tensor]) -> Finding | None:
    """Start at the first NaN, or an infinity that lasts to the end, and follow overflows back from it.

    So an infinity from which later buffers recover, such as an attention mask, is no alarm.
    """
    launches = _launches(tensors)
    written = [tensor for launch in launches.values() for tensor in launch]
    bad = next((tensor for tensor in written if tensor.nan), None) or _lasting_infinity(launches)
    if bad is None:
        return None
    first_seen = {tensor.values: tensor for tensor in reversed(written) if not tensor.nan}
    bad = bad if bad.nan else first_seen[bad.values]
    while (source := _overflow_behind(bad, launches)) and first_seen[source.values].line < bad.line:
        bad = first_seen[source.values]
    value, where = "NaN" if bad.nan else "Infinity", f"{bad.kernel} (launch {bad.launch})"
    sentence = {
        INPUT: f"{value} is already in the model's input {bad.buffer}.",
        AFTER: f"{value} first arises in {bad.buffer}, written by {where}.",
        BEFORE: f"{value} is first seen in {bad.buffer}, an input of {where}. {_UNSEEN}",
    }
    return Finding(bad.launch, bad.kernel, bad.buffer, bad.line, sentence[bad.phase], bad.phase != BEFORE)


def _launches(tensors: list[Tensor]) -> _Launches:
    written = sorted((tensor for tensor in tensors if tensor.written), key=attrgetter("launch"))
    return {launch: list(own) for launch, own in groupby(written, attrgetter("launch"))}


def _lasting_infinity(launches: _Launches) -> Tensor | None:
    last = launches[max(launches)] if launches else []
    read = {(tensor.buffer, tensor.values) for tensor in last if tensor.phase == BEFORE}
    outputs = [one for one in last if one.phase == AFTER and (one.buffer, one.values) not in read]
    if not outputs:  # JIT may print inputs only, and a negative infinity there is most likely a mask
        return next((tensor for tensor in last if tensor.max == math.inf), None)
    infinite = (tensor for tensor in outputs if tensor.max == math.inf or tensor.min == -math.inf)
    return next((tensor for tensor in infinite if tensor.max != 0), None)  # a mask holds only 0 and -inf


def _overflow_behind(bad: Tensor, launches: _Launches) -> Tensor | None:
    """Look in what the kernel read or, when the kernel was not printed, in the launch before."""
    read = [tensor for tensor in launches[bad.launch] if tensor.phase == BEFORE]
    earlier = read if bad.phase == AFTER else launches.get(bad.launch - 1, [])
    return next((tensor for tensor in earlier if tensor.max == math.inf and not tensor.nan), None)


def _first_divergence(a: _Launches, b: _Launches) -> Divergence | None:
    """Return the first launch whose kernel or written tensors differ between two runs."""
    first = 0 if 0 in a and 0 in b else 1  # only AOTI prints model inputs
    pairs = zip_longest(*([own for launch, own in run.items() if launch >= first] for run in (a, b)))
    return next(filter(None, starmap(_compare, pairs)), None)


def _compare(left: list[Tensor] | None, right: list[Tensor] | None) -> Divergence | None:
    if not (left and right):
        one = (left or right or [])[0]
        sentence = f"The {'second' if left else 'first'} log ends before launch {one.launch} ({one.kernel})."
        line_a, line_b = (one.line, None) if left else (None, one.line)
        return Divergence(one.launch, one.kernel, "", line_a, line_b, sentence)
    launch, kernel, other = left[0].launch, left[0].kernel, right[0].kernel
    where = kernel if kernel == other else f"{kernel} in the first log, {other} in the second"
    opening = f"The runs first differ at launch {launch} ({where})" if launch else "The runs' inputs differ"
    partners = {(tensor.phase, tensor.buffer): tensor for tensor in right}
    for a in left:
        b = partners.get((a.phase, a.buffer))
        if b and (difference := _difference(a, b)):
            moment = "" if a.phase == INPUT else f" {a.phase} the launch"
            sentence = f"{opening}: {a.buffer} has {difference}{moment}."
            return Divergence(launch, kernel, a.buffer, a.line, b.line, sentence)
    if kernel != other:
        return Divergence(launch, kernel, "", left[0].line, right[0].line, f"{opening}.")
    return None


def _difference(a: Tensor, b: Tensor) -> str:
    if a.shape != b.shape:
        return f"shape {a.shape} against {b.shape}"
    if a.nan != b.nan:
        return f"NaN only in the {'first' if a.nan else 'second'} log"
    # A mean near zero is judged on the scale of the tensor, not its own.
    scale = max((abs(value) for value in (a.min, a.max, b.min, b.max) if math.isfinite(value)), default=0.0)
    for name in STATISTICS:
        x, y = getattr(a, name), getattr(b, name)
        if not (math.isnan(x) or math.isnan(y) or math.isclose(x, y, abs_tol=_TOLERANCE * scale)):
            return f"{name} {x:.6g} against {y:.6g}"
    return ""
