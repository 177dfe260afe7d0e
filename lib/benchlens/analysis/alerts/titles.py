"""An alert's title: who, what happened, and where."""

from collections.abc import Mapping

import numpy as np

from benchlens import labels
from benchlens.analysis.alerts.episodes import FAILURE, MISSING, REGRESSION
from benchlens.analysis.alerts.runs import NO_COMMIT
from benchlens.analysis.history import History
from benchlens.settings import Settings

Columns = Mapping[str, np.ndarray]  # an alert's episodes, worst first

_NAMING_ORDER = ["backend", "dtype", "mode", "device", "os", "suite", "params"]
_BULK = 0.9  # a place that holds this much of an alert's impact is where it "mostly" is
_PLURAL = {"fails": "fail", "was": "were"}
_TWINS = {"abs_latency": "speedup"}  # one slowdown, told twice


class Titles:
    def __init__(self, history: History, settings: Settings) -> None:
        self._settings = settings
        self._configs = {column: history.configs[column].to_numpy() for column in _NAMING_ORDER}

    def of(self, own: Columns) -> str:
        kind, models = own["kind"][0], list(dict.fromkeys(own["model"][own["count"] == 0]))
        who = labels.listed(models) if len(models) <= 2 else labels.counted(len(models), "model")
        where = self._where(own, with_suite=len(models) not in (1, 2))
        if kind == REGRESSION:
            return self._regression(own, who if models else "", where)
        if kind == FAILURE:
            verb, _, rest = labels.STAGES.get(own["stage"][0], "fails").partition(" ")
            what = " ".join(filter(None, [who, verb if len(models) == 1 else _PLURAL[verb], rest]))
            return what + where + (", never seen passing" if (own["good"] == NO_COMMIT).all() else "")
        if kind == MISSING:
            return f"No result for {who}{where}"
        configs = len(set(own["config"]))
        return (
            f"{labels.counted(configs, 'config')} stopped reporting{where if ' configs' not in where else ''}"
        )

    def _regression(self, own: Columns, who: str, where: str) -> str:
        """Lead with the metric that weighs most, and give its typical change."""
        chosen = (own["count"] == 0) if who else (own["count"] > 0)
        names = list(dict.fromkeys(own["metric"][chosen]))
        name = max(names, key=lambda one: own["weight"][chosen & (own["metric"] == one)].sum())
        distinct = [one for one in names if _TWINS.get(one, one) != _TWINS.get(name, name)]
        rows = np.flatnonzero(chosen & (own["metric"] == name))
        low, high = (self._change(own, row) for row in (rows[-1], rows[0]))
        if len(rows) > 2:
            size = f"typically {self._change(own, rows[len(rows) // 2])}"
        else:
            size = high if low == high else f"{high} and {low}"
        models = list(dict.fromkeys(own["model"][rows]))
        who = who and (labels.listed(models) if len(models) <= 2 else labels.counted(len(models), "model"))
        lead = {column: own[column][rows] for column in ("config", "weight")}
        where = self._where(lead, with_suite=not who or len(models) > 2)
        others = list(
            dict.fromkeys(self._settings.metric(_TWINS.get(one, one)).label.lower() for one in distinct)
        )
        also = f"; also {labels.listed(others)}" if others else ""
        label = self._settings.metric(name).label
        return f"{label} {size} for {who or 'the mean of all models'}{where}{also}"

    @staticmethod
    def _change(own: Columns, row: int) -> str:
        change = own["change"][row]
        if change >= 1:
            return f"{1 + change:,.1f}×"
        return labels.change_of({"change": change, "delta": own["after"][row] - own["before"][row]})

    def _where(self, own: Columns, *, with_suite: bool) -> str:
        """Name what these configs share, as far as it sets them apart from the project's others."""
        weights = np.bincount(own["config"], own["weight"] + 1e-9, len(self._configs["backend"]))
        alike, words = np.ones(len(weights), bool), []
        for column, values in self._configs.items():
            names, codes = np.unique(values, return_inverse=True)
            shares = np.bincount(codes, weights * alike) / weights.sum()
            name = names[shares.argmax()]
            if (
                shares.max() >= _BULK
                and name
                and (values[alike] != name).any()
                and (with_suite or column != "suite")
            ):
                words.append(name)
                alike &= values == name
        if words:
            return f"{', mostly' if weights[~alike].any() else ''} on {' · '.join(words)}"
        count = np.count_nonzero(weights)
        return f" in {count} configs" if count > 1 else ""
