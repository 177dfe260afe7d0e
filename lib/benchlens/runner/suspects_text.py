"""An alert's suspects in words: for the page, the issue text and JSON."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.render.links import commit_link
from benchlens.render.markdown import escape, link, markdown_table
from benchlens.runner.suspects import Lead, LeadKind, Suspect

_REASONS = {
    LeadKind.BISECTED: "is where the bisection ended",
    LeadKind.REVERTED: "was reverted by {} when the alert recovered",
    LeadKind.RAISED_HERE: "touches {}, deepest in the traceback",
    LeadKind.TRACEBACK: "touches {}, in the traceback",
    LeadKind.OPERATOR: "changes code that names the operator {}",
    LeadKind.PHASE: "touches the code of the compile phase {}",
    LeadKind.BACKEND: "touches the backend's {}",
    LeadKind.DEPENDENCY: "changes a pinned dependency, {}",
    LeadKind.PROJECT: "touches the project's {}",
}
_REASONS_SHOWN = 2
_ROWS_IN_ISSUE = 10
_FOLDED_CHARACTERS = 35_000  # of the 65,536 that GitHub takes for the whole issue
_LONGEST_TITLE = 100


def reason(lead: Lead) -> str:
    return _REASONS[lead.kind].format(labels.short_commit(lead.subject))


def reasons(suspect: Suspect) -> str:
    words = "; ".join(map(reason, suspect.leads[:_REASONS_SHOWN]))
    return words[:1].upper() + words[1:]


def pull_request_name(address: str) -> str:
    return f"PR {address.rpartition('/')[2]}"


def suspects_headline(suspects: Sequence[Suspect]) -> str:
    likely = sum(bool(suspect.leads) for suspect in suspects)
    if len(suspects) == 1:
        return "One commit lies between the last good run and the first bad one."
    between = f"{labels.counted(len(suspects), 'commit')} lie between the last good run and the first bad one"
    if bisected := sum(suspect.is_bisected for suspect in suspects):
        return f"{between}. The bisection narrowed them to {bisected:,}."
    if not likely:
        return f"{between}. Nothing singles one out."
    return f"{between}. There is a reason to suspect {likely:,}, but only a bisection can tell."


def first_suspect(suspects: Sequence[Suspect]) -> tuple[str, str]:
    """Return the likeliest commit and the reason. With no reason, the first of many is not named."""
    first = suspects[0]
    if not first.leads and len(suspects) > 1:
        return "", "Nothing singles one out"
    return f"{labels.short_commit(first.commit)} {first.title[:_LONGEST_TITLE]}", reasons(first)


def suspects_markdown(suspects: Sequence[Suspect], repository: str | None) -> str:
    def table(some: Sequence[Suspect]) -> str:
        rows = [
            {
                "Commit": commit_markdown(suspect.commit, suspect.pull_request, repository),
                "Title": suspect.title[:_LONGEST_TITLE],
                "Author": suspect.author,
                "Why suspect it": reasons(suspect),
                "Paths": labels.listed(suspect.paths, 2),
            }
            for suspect in some
        ]
        return markdown_table(pd.DataFrame(rows), already_markdown=["Commit"])

    parts = ["## Suspects", suspects_headline(suspects), table(suspects[:_ROWS_IN_ISSUE])]
    if rest := suspects[_ROWS_IN_ISSUE:]:
        whole = table(rest)
        folded = f"{whole}\n"[:_FOLDED_CHARACTERS].rpartition("\n")[0]
        parts += [f"<details><summary>{len(rest):,} more</summary>", folded]
        if left_out := whole.count("\n") - folded.count("\n"):
            parts.append(f"The last {left_out:,} are only in the dashboard and in the JSON.")
        parts.append("</details>")
    return "\n\n".join(parts)


def commit_markdown(commit: str, pull_request: str | None, repository: str | None) -> str:
    short, address = labels.short_commit(commit), commit_link(repository, commit)
    own = link(short, address) if address else escape(short)
    return f"{own}, {link(pull_request_name(pull_request), pull_request)}" if pull_request else own


def suspects_json(suspects: Sequence[Suspect]) -> list[dict[str, Any]]:
    return [
        {name: value for name, value in suspect._asdict().items() if name != "leads"}
        | {"reasons": [{"kind": lead.kind, "text": reason(lead)} for lead in suspect.leads]}
        for suspect in suspects
    ]
