"""What a page says beside a row's verdict."""

from collections.abc import Mapping
from typing import Any

from benchlens.verdict_types import Reason

_SHORTER: dict[str, str] = {
    Reason.BEYOND_NOISE: "",
    Reason.WITHIN_NOISE: "",
    Reason.EAGER_SLOWER: "eager got slower",
    Reason.EAGER_FASTER: "eager got faster",
    Reason.RETURNED: "back from an outlier",
    Reason.PAST_FIXED: "short history",
    Reason.WITHIN_FIXED: "short history",
}


def verdict_remarks(row: Mapping[str, Any], *, of_commits: bool) -> str:
    """Give the reason where it is not the usual one, and what else a reader should weigh."""
    remarks = [
        "fails the gate" if row["fails_gate"] and of_commits else "",
        _SHORTER.get(row["reason_code"], row["reason"]),
        "noisy" if row["noisy"] else "",
        "flaky" if row["flaky"] else "",
    ]
    return ", ".join(filter(None, remarks))
