"""Widgets whose state lives in the URL, so that every state has a link and Back works.

The URL is the only source of truth: each widget is set from it before it is drawn.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from benchlens.render.markdown import escape

Value = str | int | Sequence[str] | None
OPEN = "open_"  # the prefix of the parameters that open the dialog of a model or a run


def get(name: str, default: str = "") -> str:
    return st.query_params.get(name, default)


def get_all(name: str) -> list[str]:
    return list(dict.fromkeys(st.query_params.get_all(name)))


def number(name: str) -> int | None:
    text = get(name)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 else None


def everything() -> dict[str, list[str]]:
    return {name: get_all(name) for name in st.query_params}


def put(**values: Value) -> None:
    """Set several parameters; None removes one. All that one action sets is one entry of the history."""
    if (wanted := _with(values)) != everything():
        st.query_params.from_dict(wanted)


def here(**values: Value) -> str:
    """Return a link to this view with these parameters changed. It leaves an open dialog out."""
    return f"?{urlencode(_with(_dialog() | values), doseq=True)}"


def dialog(title: str, contents: Callable[[], None]) -> None:
    """Draw what the URL has opened over the page. Closing it leaves the rest of the URL as it was."""
    st.dialog(escape(title), width="large", on_dismiss=lambda: put(**_dialog()))(lambda: contents())()


def _dialog() -> dict[str, Value]:
    return {name: None for name in st.query_params if name == "alert" or name.startswith(OPEN)}


def _with(values: Mapping[str, Value]) -> dict[str, list[str]]:
    given = {
        name: [str(value)] if isinstance(value, str | int) else list(value or [])
        for name, value in values.items()
    }
    return {name: value for name, value in (everything() | given).items() if value}


def select(
    label: str,
    name: str,
    options: Sequence[str] | Mapping[str, str],
    default: str | None = None,
    resets: Sequence[str] = (),
    **layout: Any,
) -> str:
    """Use `default`, or else the first option, when the URL has none of `options`."""
    words = options if isinstance(options, Mapping) else {option: option for option in options}
    default = next(iter(words)) if default is None else default
    value = get(name, default) if get(name, default) in words else default
    st.selectbox(
        label,
        list(words),
        format_func=lambda option: words[option] or "(none)",
        **_bound(name, value, resets),
        **layout,
    )
    return value


def segments(
    label: str, name: str, words: Mapping[str, str], resets: Sequence[str] = (), **layout: Any
) -> str:
    value = get(name) if get(name) in words else next(iter(words))
    bound = _bound(name, value, resets)
    st.segmented_control(
        label,
        list(words),
        format_func=lambda option: escape(words[option]),
        required=True,
        label_visibility="collapsed",
        **bound,
        **layout,
    )
    return value


def multiselect(
    label: str, name: str, options: Sequence[str], words: Mapping[str, str], **layout: Any
) -> list[str]:
    """A value in the URL stays chosen even if no result has it; dropping it would silently show more."""
    values = get_all(name)
    offered = list(dict.fromkeys([*options, *values]))
    st.multiselect(
        label,
        offered,
        format_func=lambda option: words.get(option, option) or "(none)",
        placeholder="All",
        **_bound(name, values),
        **layout,
    )
    return values


def flag(name: str, *, default: bool = False) -> tuple[bool, dict[str, Any]]:
    """Return a parameter that is on or off, and the keywords that bind a widget to it."""
    value = {"1": True, "0": False}.get(get(name), default)
    return value, _bound(name, value, write=lambda on: None if on == default else int(on))


def toggle(label: str, name: str, *, default: bool = False, **layout: Any) -> bool:
    value, bound = flag(name, default=default)
    st.toggle(label, **bound, **layout)
    return value


def text(label: str, name: str, resets: Sequence[str] = (), **layout: Any) -> str:
    st.text_input(label, **_bound(name, get(name), resets, write=lambda typed: typed or None), **layout)
    return get(name)


def button(label: str, sets: Mapping[str, Any], **layout: Any) -> None:
    """Draw a button that sets these parameters."""
    st.button(escape(label), on_click=put, kwargs=dict(sets), **layout)


def controlled(key: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """Return the keywords that make a widget show `value` and report a change, with no state of its own.

    One that the address has moved is drawn as a new widget. Otherwise a browser that asks again before it
    has drawn the move would send the old value, which would pass for the reader's choice.
    """
    state = st.session_state
    moves = state.setdefault("moves", Counter())
    moves[key] += state.get(f"widget:{key}:{moves[key]}", value) != value
    own = f"widget:{key}:{moves[key]}"
    state[own] = value
    return {
        "key": own,
        "on_change": lambda: on_change(state[own]) if own.endswith(f":{moves[key]}") else None,
    }


def _bound(
    name: str, value: Any, resets: Sequence[str] = (), write: Callable[[Any], Any] = lambda new: new
) -> dict[str, Any]:
    return controlled(name, value, lambda new: put(**{**dict.fromkeys(resets), name: write(new)}))
