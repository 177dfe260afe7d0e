"""Tables as plain arrays. A comparison is put together in these, as a frame per metric costs far more."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from benchlens.analysis.history import Flags

Columns = dict[str, NDArray[Any]]  # text is held as objects
Rule = tuple[Flags, str, str]  # where it applies, the name that it gives, and the reason


def first_that_applies(rules: Sequence[Rule]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each entry's name and reason; None where no rule applies."""
    applies = np.array([condition for condition, _, _ in rules])
    words = np.array([*((name, reason) for _, name, reason in rules), (None, None)], object)
    names, reasons = words[np.where(applies.any(axis=0), applies.argmax(axis=0), -1)].T
    return names, reasons


def repeated(text: str, count: int) -> NDArray[Any]:
    texts = np.empty(count, object)
    texts.fill(text)  # np.full would make a new string for each entry
    return texts


def picked(columns: Columns, rows: NDArray[Any]) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def stacked(parts: Sequence[Columns]) -> Columns:
    """Lay tables end to end. A column that one of them lacks is NaN there."""
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        name: np.concatenate(
            [
                part[name] if name in part else np.full(size, np.nan)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def frame_of(columns: Mapping[str, Any], names: Sequence[str], index: Any = None) -> pd.DataFrame:
    typed = {name: _text(columns[name]) if columns[name].dtype == object else columns[name] for name in names}
    return pd.DataFrame(typed, index=index, copy=False)


def _text(values: NDArray[Any]) -> ExtensionArray:
    """Convert each distinct text once: a column holds only a few."""
    codes, words = pd.factorize(values)
    return pd.array(words, "str").take(codes, allow_fill=True)
