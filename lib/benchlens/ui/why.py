"""Why a number moved: a sentence, the evidence below it, and the files for other tools."""

from collections.abc import Mapping
from pathlib import PurePosixPath

import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.explain import Explanation, Findings, waterfalls
from benchlens.project_view import EVERYTHING, Point
from benchlens.ui.shared import View, draw

_TORCH_TRACES_OFFERED, _CAUSES_SHOWN = 4, 5


def show_why(view: View, base: Point, head: Point, series: Mapping[str, str]) -> None:
    """Explain one series between two commits. Where nothing moved, only its files are offered."""
    explanation = view.within(EVERYTHING).of_series(series).explain_commits(base, head)
    for one in explanation.findings:
        if one.moves or one.has_cause or one.environment:
            _panel(
                view,
                explanation,
                labels.commit_range({"previous_commit": base.commit, "commit": head.commit}),
            )
        else:
            _downloads(view, one)


def show_alert_why(view: View, alert: Alert) -> None:
    if (explanation := view.explain_alert(alert)).findings:
        _panel(view, explanation, "")


def _panel(view: View, explanation: Explanation, between: str) -> None:
    # The picture and the files are those of one series: the worst that has evidence, if any has.
    findings = explanation.findings
    example = next((one for one in findings if waterfalls(one)), findings[0])
    sources = labels.listed(PurePosixPath(source).name for source in example.sources)
    model, causes = example.model * (len(findings) > 1), explanation.causes[:_CAUSES_SHOWN]
    with st.container(border=True, gap="xsmall"):
        draw.html("why.panel", explanation.summary, between, causes, waterfalls(example), model, sources)
        _downloads(view, example, model and f" of {model}")


def _downloads(view: View, one: Findings, of_model: str = "") -> None:
    sides = [
        (side, view.downloads(point, one.columns))
        for side, point in zip(("base", "head"), one.points, strict=False)
    ]
    if not any(found.trace or found.torch_traces for _, found in sides):
        return
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        draw.line(f"Traces{of_model}:")
        for side, found in sides:
            if trace := found.trace:
                label, hint = f"{side.capitalize()}, for Perfetto", "Open it at ui.perfetto.dev."
                draw.download(label, f"{side}_{trace.name}", trace.content, "application/gzip", help=hint)
            for number, log in enumerate(found.torch_traces[:_TORCH_TRACES_OFFERED], 1):
                label = f"{side.capitalize()}, for tlparse" + (f" ({number})" if number > 1 else "")
                draw.download(label, f"{side}_{number}_{log.name}", log.content, "text/plain")
