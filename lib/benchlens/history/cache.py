"""Caches that are bounded in bytes, and let one thread compute what several are waiting for."""

import dataclasses
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from benchlens.stats.history import History

T = TypeVar("T")

_SMALL, _SAMPLE = 256, 16
_HISTORY_BYTES_PER_CELL = 16
_FRAME_BYTES_PER_CELL = 16  # between a number and a name; asking pandas takes as long as a small query


class Cache:
    def __init__(self, megabytes: int) -> None:
        self.nbytes = megabytes << 20  # what it counts as, when it is kept in another cache
        self._entries: LRUCache[Hashable, Any] = LRUCache(self.nbytes, _size)
        remember = cached(self._entries, key=lambda key, _: key, condition=threading.Condition())
        self._get = remember(lambda _, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cast(T, self._get(key, compute))


def _size(value: object) -> int:
    match value:
        case np.ndarray():
            return value.nbytes
        case pd.DataFrame():
            return _SMALL + value.size * _FRAME_BYTES_PER_CELL
        case History():
            return value.status_codes.size * _HISTORY_BYTES_PER_CELL + _size(value.series)
        case dict():
            return _size(list(value.values()))
        case list() if len(value) > _SAMPLE and dataclasses.is_dataclass(value[0]):
            sample = value[:: len(value) // _SAMPLE]  # records of one kind, such as hundreds of alerts
            return _SMALL + sum(map(_size, sample)) * len(value) // len(sample)
        case list() | tuple():
            return _SMALL + sum(map(_size, value))
        case str() | bytes():
            return _SMALL + len(value)
        case _ if dataclasses.is_dataclass(value):
            return _size(list(vars(value).values()))
        case _:
            return int(getattr(value, "nbytes", _SMALL))
