"""AOTInductor's tensor statistics for three blocks of a vision transformer, with or without a NaN."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from sample.files import text
from sample.nights import seeded

_TOKENS = (4, 197, 768)
_SCORES = (4, 12, 197, 197)
_BLOCKS = 3
_BAD_BLOCK = 1


class Kernel(NamedTuple):
    name: str
    shape: tuple[int, ...]
    low: float
    mean: float
    high: float


_INPUT = Kernel("", (4, 3, 224, 224), -4.4, 0.001, 4.5)
SOFTMAX = Kernel("triton_per_fused__softmax_2", _SCORES, 0.0, 1 / 197, 0.8)
_BLOCK = [
    Kernel("triton_per_fused_native_layer_norm_0", _TOKENS, -5.1, 0.002, 5.4),
    Kernel("triton_tem_fused_bmm_mul_1", _SCORES, -38.0, 0.4, 96.0),
    SOFTMAX,
    Kernel("triton_tem_fused_bmm_3", _TOKENS, -3.2, 0.01, 3.0),
    Kernel("triton_poi_fused_addmm_gelu_4", (4, 197, 3072), -0.15, 0.06, 9.5),
    Kernel("triton_poi_fused_add_5", _TOKENS, -14.0, 0.03, 17.0),
]


def tensor_dump(with_nan: bool) -> bytes:
    return text(["Synthetic log from the Benchlens sample", *_launches(with_nan)])


def _launches(with_nan: bool) -> Iterator[str]:
    source, buffer, spoilt = _INPUT, "arg0_1", False
    yield from _tensor("aoti_model_inputs", buffer, source, spoilt)
    for launch, kernel in enumerate(_BLOCK * _BLOCKS):
        yield from _tensor(f"before_launch - {kernel.name}", buffer, source, spoilt)
        spoilt |= with_nan and kernel == SOFTMAX and launch // len(_BLOCK) == _BAD_BLOCK
        source, buffer = kernel, f"buf{launch}"
        yield from _tensor(f"after_launch - {kernel.name}", buffer, source, spoilt)


def _tensor(place: str, buffer: str, source: Kernel, spoilt: bool) -> Iterator[str]:
    scale = seeded(buffer).uniform(0.9, 1.1)
    yield f"[  {place} - {buffer}  ]:"
    yield f"Number of elements: {prod(source.shape)}"
    yield "Dtype: bfloat16"
    for label, value in {"Mean": source.mean, "Min": source.low, "Max": source.high}.items():
        yield f"{label} value: {'nan' if spoilt else format(value * scale, '.6g')}"
    yield "Device: cuda:0"
    yield f"Size: {list(source.shape)}"
    yield f"Stride: {[prod(source.shape[axis + 1 :]) for axis in range(len(source.shape))]}"
    yield from ("Layout: Strided", "Is contiguous: 1", "Requires grad: 0", "")
