"""The kinds and states of an alert, and what people can do with one. JSON and notes hold the values."""

from enum import StrEnum

from benchlens.metrics import METRICS, Metric, unit_factor


class AlertKind(StrEnum):
    FAILURE = "failure"
    REGRESSION = "regression"
    MISSING = "missing"
    STALE = "stale"


class AlertState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"  # someone said that it is not real
    RECOVERED = "recovered"


class Priority(StrEnum):
    HIGH = "high"
    LOW = "low"


class Family(StrEnum):
    """Metrics that tell of one kind of problem. A regression alert holds one family."""

    SPEED = "speed"
    COMPILE = "compile"
    MEMORY = "memory"
    OTHER = "other"


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    ACCEPT = "accept"
    REOPEN = "reopen"
    NOTE = "note"
    DISMISS = "dismiss"
    PRIORITIZE = "prioritize"
    DEPRIORITIZE = "deprioritize"


def family_of(metric: Metric, unit: str) -> Family:
    if metric.kind == "count":
        return Family.OTHER
    if "compil" in metric.name and metric.sign < 0:
        return Family.COMPILE
    if metric.name == "compression_ratio" or (unit and unit_factor(unit, "MB")):
        return Family.MEMORY
    timed = unit.endswith("/s") or (unit and unit_factor(unit, "s"))
    return Family.SPEED if timed or metric.name in METRICS else Family.OTHER
