"""An alert's id is a digest of the facts that group its series, so it is the same in any copy of a store."""

from enum import StrEnum
from hashlib import sha256

_DIGITS = 8


class Part(StrEnum):
    """Which of the alerts of one commit and family a series belongs to."""

    MAIN = ""
    UNRELATED = "unrelated"
    DRIFT = "drift"


def alert_id(project: str, commit: str, kind: str, signature: str, family: str = "", part: str = "") -> str:
    """Without a family and part, this is the id of releases that did not split regressions by them."""
    return _digest(project, kind, commit, signature + family + part)


def leftover_id(parent: str) -> str:
    return _digest(parent)


def _digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()[:_DIGITS]
