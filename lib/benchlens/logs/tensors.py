"""Read the per-kernel statistics that Inductor's debug printer writes, in JIT and AOTI layouts."""

import math
import re
from dataclasses import dataclass, fields
from itertools import groupby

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


def read_tensors(log: Log, lines: range | None = None) -> list[Tensor]:
    """Return what is printed in these lines, or in the whole log."""
    numbers = log.matching(f"{_HEADER.pattern}|{_FIELD.pattern}")
    if lines is not None:
        numbers = numbers[(numbers >= lines.start) & (numbers < lines.stop)]
    tensors: list[Tensor] = []
    launches = 0
    for number, text in log.lines(numbers):
        last = tensors[-1] if tensors else None
        if header := _HEADER.search(text):
            phase, kernel = header[1] or INPUT, header[2] or header[3]
            same_launch = last and last.kernel == kernel and (last.phase, phase) != (AFTER, BEFORE)
            launches += phase != INPUT and not same_launch
            tensors.append(
                Tensor(0 if phase == INPUT else launches, kernel, phase, header[4] or "", line=number)
            )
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
    for _, group in groupby(tensors, key=lambda tensor: tensor.launch):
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


def tensor_table(tensors: list[Tensor]) -> pd.DataFrame:
    types = {field.name: field.type for field in fields(Tensor)}
    table = pd.DataFrame([vars(tensor) for tensor in tensors if tensor.printed], columns=list(types))
    return table.astype(types).drop(columns="printed")


def ranges_by_launch(tensors: pd.DataFrame) -> pd.DataFrame:
    """Return the finite range and `state` of each launch's outputs, or inputs if only those are printed."""
    written = tensors[tensors["written"]]
    finished = written["launch"].isin(written.loc[written["phase"] == AFTER, "launch"])
    written = written[(written["phase"] == AFTER) | ~finished]
    finite = written.assign(infinite=written[["min", "max"]].isin([np.inf, -np.inf]).any(axis=1)).replace(
        [np.inf, -np.inf], np.nan
    )
    how = {"kernel": "first", "min": "min", "mean": "mean", "max": "max", "nan": "any", "infinite": "any"}
    launches = finite.groupby("launch", as_index=False).agg(how)
    return launches.assign(
        state=np.select([launches["nan"], launches["infinite"]], ["NaN", "Infinite"], "Finite")
    )
