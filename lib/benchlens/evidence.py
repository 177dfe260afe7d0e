"""What every kind of evidence has in common, which is all that ingest and the store know of it."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored as JSON, so a field keeps its name and a new one needs a default."""

    # Each kind has files of its own, so that a chart can mark a year of environments without reading phases.
    stored_as: ClassVar[str]
    of_any_device: ClassVar[bool] = False  # true of an export, and not of a measurement

    source: str  # the file that it was read from
    config: dict[str, str]  # the config columns that the file's name or records give
    # What is large and seldom needed, compressed, by file name. The store reads it only when asked.
    attachments: dict[str, bytes] = {}


class FactGroup(StrEnum):
    """Where facts about the environment come from."""

    RUNNER = "runner"
    DEPENDENCIES = "dependencies"
    FLAGS = "flags"
    RUN_JSON = "run.json"


class Environment(Evidence, frozen=True):
    """Other kinds stand with their reader. Comparisons read this and the next, and load no reader."""

    stored_as: ClassVar[str] = "environment"

    models: list[str]  # empty when the facts hold for the whole run
    group: FactGroup
    facts: dict[str, str]


class CacheUse(Evidence, frozen=True):
    stored_as: ClassVar[str] = "caches"

    share: float  # of the graphs of one process, those that it found in the compile cache
