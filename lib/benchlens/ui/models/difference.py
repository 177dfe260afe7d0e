"""Each model's difference between two commits, backends, dtypes, modes, devices or platforms."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import Comparison
from benchlens.metrics import Metric, in_order_of_interest
from benchlens.overview import ConfigPair, metric_of_worst_loss
from benchlens.project_view import Point
from benchlens.render import page_charts
from benchlens.render.charts import axis_title, backend_order
from benchlens.ui import comparison as parts
from benchlens.ui.models import lists
from benchlens.ui.models.lists import Question
from benchlens.ui.shared import (
    Column,
    View,
    at_picker,
    commit_picker,
    draw,
    listing,
    metric_picker,
    named_commit,
    newest_commit,
    url,
    value_name,
)
from benchlens.verdict_types import MOVED, Verdict

_CHART_HEIGHT = 235
_VARIABLE = ["backend", "dtype", "mode", "device", "platform", "os", "params"]
_PLURALS = {"os": "OS versions", "params": "settings"}
_NARROWING = ["base_is", "head_is"]

Narrowing = tuple[tuple[str, str], ...]


def show_difference(view: View, dimension: str) -> Question:
    if dimension == "commit":
        base, head = commit_picker(view)
        comparison = view.compare(base, head)
        question = Question(partial(lists.between_commits, view, base, head), commits=(base, head))
    else:
        free = view.within(view.selection.without(dimension))
        base_side, head_side, at = _config_picker(free, dimension)
        comparison, sides = free.diff(base_side, head_side, at), (base_side, head_side)
        head = view.commit(comparison.head.commit) or at
        question = Question(partial(lists.between_configs, view, comparison, sides), configs=sides)
    parts.headline(view, comparison)
    metric = _ranking(view, comparison, head)
    parts.failures(view, comparison)
    if metric:
        parts.aggregates(view, comparison, metric.name)
    parts.the_rest(view, comparison)
    return replace(question, metric=metric.name if metric else "")


def _ranking(view: View, comparison: Comparison, head: Point) -> Metric | None:
    # A mask, since a copy of all judged rows would take longer than the rest of the ranking.
    every_row, is_judged = comparison.rows, comparison.rows["delta"].notna()
    if not is_judged.any():
        return None
    losses = every_row[is_judged & (every_row["verdict"] == Verdict.REGRESSED)]
    with st.container(horizontal=True, vertical_alignment="center"):
        draw.heading("Models, worst first")
        default = metric_of_worst_loss(losses) if comparison.of_commits else None
        units = every_row[["metric", "unit"]][is_judged].groupby("metric")["unit"].first()
        name = metric_picker(view, in_order_of_interest(units.index), default)
        metric = view.settings.metric(name, units[name])
        rows = every_row[is_judged & (every_row["metric"] == metric.name)]
        rows = lists.search(view, rows, comparison.telling_columns)
        if url.toggle("Only significant", "significant"):
            rows = rows[rows["verdict"].isin(MOVED) | rows["in_doubt"]]
        st.space("stretch")
        draw.csv_button("models.csv", lambda: rows)
    _other_losses(view, losses[losses["metric"] != metric.name])
    if rows.empty:
        draw.line("No model is left. Clear the search, or switch off “Only significant”.")
        return metric
    _charts(comparison, rows, metric)
    columns = [
        replace(parts.model_column(view, comparison), link=lists.model_link),
        *parts.change_columns(view, comparison),
        Column("spark", "Recent runs", sparkline=True),
    ]
    listing("models", rows, columns, complete=partial(view.with_sparks, head, metric.name))
    if metric.definition:
        draw.line(f"{metric.label}: {metric.definition}")
    return metric


def _other_losses(view: View, losses: pd.DataFrame) -> None:
    """The ranking is of one metric, so it says where the others have losses."""
    worse = losses.groupby("metric", sort=False)["model"].nunique()
    others = [
        (
            f"{view.settings.metric(name).label} ({labels.counted(worse[name], 'model')})",
            url.here(metric=name),
        )
        for name in worse.index
    ]
    if others:
        draw.line("Worse in other metrics", *others)


def _charts(comparison: Comparison, rows: pd.DataFrame, metric: Metric) -> None:
    data = page_charts.change_data(rows, metric.sign)
    if data.empty:
        return
    title = axis_title(metric, rows["unit"].iloc[0])
    sides = [
        f"{title} at {side.label}" if comparison.of_commits else side.label
        for side in (comparison.base, comparison.head)
    ]
    logarithmic = bool((data[["base", "head"]] > 0).all(axis=None))
    bars = page_charts.change_bars_spec
    charts = {"The first models of the ranking": (page_charts.leaders(rows), bars(named=True))}
    if len(data) > page_charts.NAMED_BARS:
        charts["Every change, worst to best"] = data, bars(named=False)
    charts["Base against head"] = data, page_charts.scatter_spec(*sides, logarithmic=logarithmic)
    with st.container(gap=None):
        for column, description in zip(st.columns([3, 2, 2][: len(charts)]), charts, strict=True):
            with column:
                lists.model_chart(*charts[description], rows, _CHART_HEIGHT, description)
        draw.html("legend", page_charts.KIND_COLOURS, {}, False)


def choose_dimension(view: View) -> str:
    varying = [column for column in _VARIABLE if view.configs[column].nunique() > 1]
    words = {column: f"Between two {_PLURALS.get(column, column + 's')}" for column in ["commit", *varying]}
    resets = ["a", "b", *_NARROWING]
    return url.select("What differs", "by", words, resets=resets, width=230, label_visibility="collapsed")


def _config_picker(view: View, dimension: str) -> tuple[dict[str, str], dict[str, str], Point]:
    """Return what sets base and head apart, and the commit. The filters must leave `dimension` free."""
    values = sorted(view.values_of(dimension), key=backend_order)
    if len(values) < 2:
        draw.stop(f"The filters leave fewer than two {_PLURALS.get(dimension, dimension + 's')}.")
    at = named_commit(view, "head") or newest_commit(view)
    url.put(head=url.get("head") or at.commit)
    bases, heads = ((url.get(name),) if url.get_all(name) else tuple(values) for name in ("a", "b"))
    pairs = view.config_pairs(at, dimension, bases, heads)
    any_two = ((one, other) for one in bases for other in heads if one != other)
    first, second = pairs[0][:2] if pairs else next(any_two, (bases[0], heads[0]))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        url.select("Base", "a", _named(dimension, [*values, first]), first, resets=_NARROWING)
        swapped = {"base_is": url.get_all("head_is"), "head_is": url.get_all("base_is")}
        url.button("Swap", swapped | {"a": [second], "b": [first]}, icon=":material/swap_horiz:")
        url.select("Head", "b", _named(dimension, [*values, second]), second, resets=_NARROWING)
        at_picker(view, at)
    url.put(a=first, b=second)
    base, head = _closest_configs(pairs)
    return {dimension: first} | base, {dimension: second} | head, at


def _named(dimension: str, values: list[str]) -> dict[str, str]:
    return {value: value_name(dimension, value) for value in values}


def _closest_configs(pairs: list[ConfigPair]) -> tuple[dict[str, str], dict[str, str]]:
    """Let the reader choose what else differs, such as each side's phone, where something has to."""
    if not pairs or not pairs[0].base_also:
        return {}, {}
    with st.container(horizontal=True):
        base = _narrowing("base", (pair.base_also for pair in pairs))
        head = _narrowing("head", (pair.head_also for pair in pairs if pair.base_also == base))
    others = labels.listed(labels.COLUMNS[column] for column, _ in base)
    draw.line(
        f"No model has lately run with both {pairs[0].base} and {pairs[0].head} in otherwise equal configs. "
        f"The closest also differ in: {others}."
    )
    return dict(base), dict(head)


def _narrowing(side: str, choices: Iterable[Narrowing]) -> Narrowing:
    options = {json.dumps(dict(choice)): choice for choice in choices}
    words = {key: " · ".join(value_name(*part) for part in choice) for key, choice in options.items()}
    return options[url.select(f"The {side} side ran as", f"{side}_is", words)]
