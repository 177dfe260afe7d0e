"""Each model's difference between two commits, backends, dtypes, modes, devices or platforms."""

import json
from collections.abc import Iterable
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
from benchlens.render.links import commit_link
from benchlens.table import DIMENSIONS, SERIES
from benchlens.ui import comparison as parts
from benchlens.ui.models.lists import Answer, Question, Series, open_model, search_and_download
from benchlens.ui.shared import (
    Column,
    View,
    draw,
    listing,
    pickers,
    ranked_heading,
    show_hidden_alerts,
    url,
    value_name,
)
from benchlens.verdict_types import MOVED, Outcome, Tone, Verdict

_CHART_HEIGHT = 235
_VARIABLE = ["backend", "dtype", "mode", "device", "platform", "os", "params"]
_PLURALS = {"os": "OS versions", "params": "settings"}
_NARROWING = ["base_is", "head_is"]

Narrowing = tuple[tuple[str, str], ...]


def show_difference(view: View, dimension: str) -> Question:
    commits: tuple[Point, ...] = ()
    configs: tuple[Series, ...] = ()
    if dimension == "commit":
        commits = base, head = pickers.commit_picker(view)
        comparison, rows = view.compare(base, head), view.judged_rows(base, head)
        parts.headline(view, comparison, parts.hidden_news(view, comparison, rows))
    else:
        base_side, head_side, at = _config_picker(view, dimension)
        comparison, configs = view.diff(base_side, head_side, at), (base_side, head_side)
        head, rows = view.commit(comparison.head.commit) or at, comparison.rows
        pickers.require_results_at(
            view, at, [(one.label, one.commit) for one in (comparison.base, comparison.head)]
        )
        parts.headline(view, comparison)
        show_hidden_alerts(view)
    metric = _ranking(view, comparison, head)
    parts.failures(view, comparison)
    if metric:
        parts.aggregates(view, comparison, metric)
    parts.the_rest(view, comparison)
    return Question(partial(_answer, view, comparison, rows, configs, head), metric, commits, configs)


def _answer(
    view: View,
    comparison: Comparison,
    rows: pd.DataFrame,
    configs: tuple[Series, ...],
    at: Point,
    series: Series,
    metric: Metric,
) -> Answer:
    base, head = comparison.base, comparison.head
    evidence: list[draw.Part] = [
        (f"{name} {labels.short_commit(side.commit)}", commit_link(view.repository, side.commit))
        for name, side in [("Base", base), ("Head", head)]
    ]
    # A pair of configs is listed once, under the config of either side.
    is_a_side = any(side.items() <= series.items() for side in configs)
    listed_as = [series, *(series | side for side in configs if is_a_side)]
    own = labels.records(rows[rows["model"] == series["model"]])
    own = [row for one in listed_as for row in own if all(row[column] == one[column] for column in SERIES)]
    row = next(
        (row for row in own if row["outcome"] != Outcome.COMPARED or row["metric"] == metric.name), None
    )
    if row is None:
        return Answer(
            f"{head.label} against {base.label} has no {metric.label.lower()} in this config.",
            evidence=evidence,
        )
    compared = row["outcome"] == Outcome.COMPARED
    evidence.append(labels.listed(view.source_files(at, row, metric.name if compared else ""), 2))
    if not compared:
        log, tone = parts.log_link_of(view, comparison, row), parts.outcome_tone(comparison, row["outcome"])
        sentence = f"{comparison.outcome_names[row['outcome']]}. {row['reason']}."
        return Answer(sentence, tone or Tone.PLAIN, [log and ("Open log", log), *evidence])
    before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
    move = (
        f"{after} with {head.label}, against {before} with {base.label}" if configs else f"{before} → {after}"
    )
    verdict, rerun = comparison.verdict_names[row["verdict"]], " Run it again to settle it." * row["in_doubt"]
    threshold = [f"Threshold {labels.share(row['threshold'])}", parts.basis(row)] * pd.notna(row["threshold"])
    return Answer(
        f"{verdict}: {metric.label.lower()} {move} ({labels.change_of(row)}). {row['reason']}.{rerun}",
        parts.TONES.get(row["verdict"], Tone.PLAIN),
        [", ".join(filter(None, threshold)), *evidence],
        (base.commit, head.commit) if row["verdict"] in MOVED else (),
    )


def _ranking(view: View, comparison: Comparison, head: Point) -> str:
    """Rank the models by one metric, and return its name."""
    # A mask, since a copy of all judged rows would take longer than the rest of the ranking.
    every_row, is_judged = comparison.rows, comparison.rows["delta"].notna()
    if not is_judged.any():
        return ""
    losses = every_row[is_judged & (every_row["verdict"] == Verdict.REGRESSED)]
    with st.container(horizontal=True, vertical_alignment="center"):
        ranked_heading("models", "Models", "worst first")
        default = metric_of_worst_loss(losses) if comparison.of_commits else None
        units = every_row[["metric", "unit"]][is_judged].groupby("metric")["unit"].first()
        name = pickers.metric_picker(view, in_order_of_interest(units.index), default)
        metric, rows = (
            view.settings.metric(name, units[name]),
            every_row[is_judged & (every_row["metric"] == name)],
        )
        if url.toggle("Only significant", "significant"):
            rows = rows[rows["verdict"].isin(MOVED) | rows["in_doubt"]]
        rows = search_and_download(
            view, "models", parts.with_commits(comparison, rows), comparison.telling_columns
        )
    # The ranking is of one metric, so it says where the others have losses.
    worse = losses[losses["metric"] != name].groupby("metric", sort=False)["model"].nunique()
    others = {
        one: f"{view.settings.metric(one).label} ({labels.counted(worse[one], 'model')})"
        for one in worse.index
    }
    if others:
        draw.line("Worse in other metrics", *((words, url.here(metric=one)) for one, words in others.items()))
    if rows.empty:
        draw.line("No model is left. Clear the search, or switch off “Only significant”.")
        return name
    _charts(comparison, rows, metric)
    spark = Column("spark", "Recent runs", sparkline=True)
    columns = [
        parts.model_column(view, comparison.telling_columns),
        *parts.change_columns(view, comparison),
        spark,
    ]
    listing("models", rows, columns, complete=partial(view.with_sparks, head, name))
    if metric.definition:
        draw.line(f"{metric.label}: {metric.definition}")
    return name


def _charts(comparison: Comparison, rows: pd.DataFrame, metric: Metric) -> None:
    first, every = page_charts.change_data(rows, metric.sign)
    if every.empty:
        return
    title = f"{axis_title(metric, rows['unit'].iloc[0])} at " if comparison.of_commits else ""
    sides = [title + side.label for side in (comparison.base, comparison.head)]
    logarithmic = bool((every[["base", "head"]] > 0).all(axis=None))
    charts = {"The first models of the ranking": (first, page_charts.change_bars_spec(named=True))}
    if len(every) > len(first):
        charts["Every change, worst to best"] = every, page_charts.change_bars_spec(named=False)
    charts["Base against head"] = every, page_charts.scatter_spec(*sides, logarithmic=logarithmic)
    # Only a new key clears a chart's selection, so that the same mark can be clicked again.
    clicks = st.session_state.setdefault("clicks on charts", 0)

    def clicked(key: str, series: pd.DataFrame) -> None:
        for mark in st.session_state[key].selection[page_charts.PICK] or []:
            if "rank" in mark:
                open_model(series.iloc[int(mark["rank"])].to_dict())
        st.session_state["clicks on charts"] = clicks + 1

    with st.container(gap=None):
        for column, description in zip(st.columns([3, 2, 2][: len(charts)]), charts, strict=True):
            key = f"{description}-{clicks}"
            on_select = partial(clicked, key, rows[DIMENSIONS])  # it stays in memory, so it gets no more
            with column:
                draw.chart(*charts[description], _CHART_HEIGHT, description, key=key, on_select=on_select)
        draw.html("legend", page_charts.KIND_COLOURS, {}, False)


def choose_dimension(view: View) -> str:
    varying = [column for column in _VARIABLE if view.configs[column].nunique() > 1]
    words = {column: f"Between two {_PLURALS.get(column, column + 's')}" for column in ["commit", *varying]}
    resets = ["a", "b", *_NARROWING]
    return url.select("What differs", "by", words, resets=resets, width=230, label_visibility="collapsed")


def _config_picker(view: View, dimension: str) -> tuple[Series, Series, Point]:
    """Return what sets base and head apart, and the commit: by default the last at which either ran."""
    values = sorted(view.values_of(dimension), key=backend_order)
    if len(values) < 2:
        draw.stop(f"The filters leave fewer than two {_PLURALS.get(dimension, dimension + 's')}.")
    named = pickers.named_commit(view, "head")
    bases, heads = ((url.get(name),) if url.get_all(name) else tuple(values) for name in ("a", "b"))
    pairs = view.config_pairs(named or pickers.newest_commit(view), dimension, bases, heads)
    any_two = ((one, other) for one in bases for other in heads if one != other)
    first, second = pairs[0][:2] if pairs else next(any_two, (bases[0], heads[0]))
    either = view.within(view.selection.narrowed({dimension: [first, second]}))
    at = named or either.newest_commit() or pickers.newest_commit(view)
    words = {value: value_name(dimension, value) for value in [*values, first, second]}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        url.select("Base", "a", words, first, resets=_NARROWING)
        swapped = {"base_is": url.get_all("head_is"), "head_is": url.get_all("base_is")}
        url.button("Swap", swapped | {"a": [second], "b": [first]}, icon=":material/swap_horiz:")
        url.select("Head", "b", words, second, resets=_NARROWING)
        pickers.at_picker(view, at)
    url.put(a=first, b=second, head=url.get("head") or at.commit)
    base, head = _closest_configs(pairs)
    return {dimension: first} | base, {dimension: second} | head, at


def _closest_configs(pairs: list[ConfigPair]) -> tuple[Series, Series]:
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
