"""HTML fragments that pages and the report share. Jinja escapes everything that goes into them."""

import math
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from benchlens import labels
from benchlens.render import charts, links

_SPARK_WIDTH, _SPARK_HEIGHT = 54, 22
_FLATTEST = 0.12  # a sparkline's height spans at least this share of its level, so that noise looks flat


def fragment(macro: str, *arguments: Any, **keywords: Any) -> str:
    """Call a macro of templates/fragments.html, or with "logs.window" the macro `window` of logs.html."""
    template, _, name = macro.rpartition(".")
    macros = environment().get_template(f"{template or 'fragments'}.html").module
    return str(getattr(macros, name)(*arguments, **keywords))


@cache
def stylesheet() -> str:
    """Join the templates' stylesheets, with style.css first."""
    names = sorted(environment().list_templates(["css"]), key=lambda name: name != "style.css")
    return "\n".join(environment().get_template(name).render() for name in names)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("benchlens.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.globals.update(labels=labels, links=links, known=pd.notna, sparkline=sparkline, dash_key=dash_key)
    return jinja


def _spark_heights(values: Sequence[float]) -> list[float]:
    """Scale values into 0 to 1, around the middle. Values far apart get a log scale, as in a chart."""
    low, high = min(values, default=0), max(values, default=0)
    if 0 < low < high / charts.WIDEST_PLAIN_AXIS:
        return [math.log(value / low, high / low) for value in values]
    span = max(high - low, _FLATTEST * abs(high)) or 1
    return [0.5 + (value - (low + high) / 2) / span for value in values]


def sparkline(values: Sequence[float]) -> str:
    """Return an image, as a data address."""
    points = [
        (2 + (_SPARK_WIDTH - 5) * number / (len(values) - 1), 2.5 + (_SPARK_HEIGHT - 5) * (1 - height))
        for number, height in enumerate(_spark_heights(values))
    ]
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return _image(
        _SPARK_WIDTH,
        _SPARK_HEIGHT,
        f'<polyline points="{path}" fill="none" stroke="{charts.QUIET}" stroke-width="1.3"/>'
        f'<circle cx="{points[-1][0]:.1f}" cy="{points[-1][1]:.1f}" r="1.9" fill="{charts.QUIET}"/>',
    )


def dash_key(pattern: Sequence[float]) -> str:
    dashes = " ".join(map(str, pattern))
    return _image(
        26, 8, f'<path d="M0 4H26" stroke="{charts.QUIET}" stroke-width="2" stroke-dasharray="{dashes}"/>'
    )


def svg_address(svg: str) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def _image(width: int, height: int, shapes: str) -> str:
    return svg_address(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">{shapes}</svg>'
    )
