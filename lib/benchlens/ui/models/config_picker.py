"""Choose the two sides of a difference between backends, dtypes, modes, devices or platforms."""

import json
from collections.abc import Iterable

import streamlit as st

from benchlens import labels
from benchlens.overview import ConfigPair
from benchlens.project_view import Point
from benchlens.render.charts import backend_order
from benchlens.ui.shared import View, commit_words, draw, named_commit, newest_commit, url, value_name

_VARIABLE = ["backend", "dtype", "mode", "device", "platform", "os", "params"]
_PLURALS = {"os": "OS versions", "params": "settings"}
_NARROWING = ["base_is", "head_is"]

Narrowing = tuple[tuple[str, str], ...]


def choose_dimension(view: View) -> str:
    varying = [column for column in _VARIABLE if view.configs[column].nunique() > 1]
    words = {column: f"Between two {_PLURALS.get(column, column + 's')}" for column in ["commit", *varying]}
    resets = ["a", "b", *_NARROWING]
    return url.select("What differs", "by", words, resets=resets, width=230, label_visibility="collapsed")


def config_picker(view: View, dimension: str) -> tuple[dict[str, str], dict[str, str], Point]:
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
        commits = commit_words(view, [*view.in_range(), at])
        url.select("At commit", "head", commits, at.commit, resets=["base"])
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
