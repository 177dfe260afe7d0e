"""Name each result's series: tell apart results that only look alike, and keep the names that a store has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import groups, table
from benchlens.groups import Codes, Column, Flags, any_in_group, codes, distinct, equals, first_among, mapped
from benchlens.readers import paths
from benchlens.readers.params import canonical_params
from benchlens.readers.records import Record, mapping
from benchlens.readers.repeats import COMPARED, differ
from benchlens.readers.typed_values import quoted

PATH, BATCH_SIZE = "path", "batch_size"  # keys of `params`

SeriesKey = tuple[str, ...]  # a value for each column of table.SERIES
# For those of some series that a store has: the PATH and BATCH_SIZE of the newest result of each.
LastSeen = Callable[[Sequence[SeriesKey]], Mapping[SeriesKey, Mapping[str, str]]]


_ROUND_DECIMALS = 2  # two measurements that agree in more decimals than this are one, copied
_COPY_WORDS = "backup|duplicate|download|extract|unzip|mirror"


def name_series(
    rows: pa.Table, keys: Codes, among: Flags, known: "KnownSeries", assumptions: list[str]
) -> pa.Table:
    """Return the rows with the `params` that they need. Only those of `among` may change."""
    is_result = among & ~equals(rows["metric"], "") & ~equals(rows["status"], table.PLANNED)
    collides = is_result & (np.bincount(keys)[keys] > 1)
    if collides.any():
        series = codes(rows[name] for name in (*table.RUN_KEY, *table.DIMENSIONS))
        chosen = among & any_in_group(series, collides)
        if labels := _distinctions(rows.filter(chosen), series[chosen], keys[chosen], is_result[chosen]):
            rows = _with_params(rows, chosen, lambda *cells: zip(labels, cells, strict=True), labels.values())
            said = f"Some results differ only in {', '.join(map(quoted, labels))}"
            advice = " If the folders are runs, use --each-folder." if PATH in labels else ""
            assumptions.append(f"{said}, so that is part of their params.{advice}")
    return known.renamed(rows, among)


def _distinctions(rows: pa.Table, series: Codes, keys: Codes, is_result: Flags) -> dict[str, np.ndarray]:
    """Return the settings that tell colliding results apart, with a cell for each row of their series."""
    configs = codes(rows[name] for name in (*table.RUN_KEY, *table.CONFIG))
    results, values = rows.select(COMPARED), np.nan_to_num(rows["value"].to_numpy())
    # The product of two round numbers is not round, and shows nothing.
    is_precise = (values != values.round(_ROUND_DECIMALS)) & ~equals(rows["metric"], "eager_latency")
    written, written_of_row = distinct([rows["settings"]])
    settings = pd.DataFrame([mapping(text) for (text,) in written], dtype=object).fillna("")
    settings, labels = settings.take(written_of_row).reset_index(drop=True), {}
    # Names of files and folders as values are the least likely to be the same in the next run.
    names = sorted(settings.columns, key=lambda name: (settings[name].str.contains("/").any(), name))
    settings[BATCH_SIZE] = settings.get(BATCH_SIZE, np.where(is_result, _timed_batch_sizes(rows), ""))
    settings["unit"] = rows["unit"].to_numpy()
    for name in dict.fromkeys([*names, PATH, BATCH_SIZE, "unit"]):
        cells = _path_labels(rows, keys, is_result) if name == PATH else settings[name].to_numpy(object)
        among = is_result & (cells != "") if name in (BATCH_SIZE, "unit") else is_result
        other = first_among(keys, among)
        if not (varies := cells != cells[other]).any():
            continue
        # Copies are one thing. But in a config that does differ, a model may well pass on both sides.
        disagrees = any_in_group(keys, differ(results.take(other), results))
        # Counts, words and round numbers can be equal without being copies, and may differ in the next run.
        names_a_case = (cells != "") & ~pd.Series(cells).str.contains(_COPY_WORDS, case=False).to_numpy(bool)
        may_be_chance = names_a_case & names_a_case[other] & ~any_in_group(configs, varies & is_precise)
        splits = any_in_group(series, varies & any_in_group(configs, varies & (disagrees | may_be_chance)))
        if splits.any():
            labels[name] = np.where(splits, cells, "")
            keys = codes([keys, labels[name]])
    return labels


def _path_labels(rows: pa.Table, keys: Codes, is_result: Flags) -> np.ndarray:
    """Return for each row those steps of its path in which colliding files differ."""
    files, sources = distinct([rows["source"], equals(rows["project"], table.INDUCTOR)])
    # An Inductor file's name gives its config already.
    steps = [paths.labels_of(f"{path.rpartition('/')[0]}/" if inductor else path) for path, inductor in files]
    pairs = np.unique(np.stack([sources, sources[first_among(keys, is_result)]], axis=1), axis=0)
    differing = {step for one, other in pairs for step in {*steps[one]} ^ {*steps[other]}}
    return np.array(["/".join(step for step in own if step in differing) for own in steps], object)[sources]


class KnownSeries:
    """The series of a store that have params, and a way to ask about the others."""

    def __init__(self, last_seen: LastSeen = lambda _: {}) -> None:
        self._last_seen = last_seen
        self._params: dict[SeriesKey, dict[str, Record]] = defaultdict(dict)  # by the other series columns

    def add(self, rows: pa.Table) -> None:
        """Take note of the series in a table that has the series columns."""
        for key in distinct(rows.select(table.SERIES).filter(~equals(rows["params"], "")).columns)[0]:
            self._params[key[:-1]][key[-1]] = mapping(key[-1])

    def renamed(self, rows: pa.Table, among: Flags) -> pa.Table:
        """Return the rows under the names that are known, and take note of those."""
        if equals(rows["params"], "").all() and not self._params:
            return rows
        given, series = distinct(rows[name] for name in table.SERIES)
        keys = self._unlabelled(given)
        rows = groups.with_cells(rows, among, params=pa.array([key[-1] for key in keys]).take(series))
        self.add(rows)
        # A result that is alone in its run collided with nothing, so it lacks its usual params.
        choices = list(map(self._further_params, keys))
        if not (chosen := among & np.array(list(map(bool, choices)))[series]).any():
            return rows

        def usual(number: int, settings: str, path: str, unit: str, size: str) -> Iterable[tuple[str, str]]:
            stated = mapping(settings) | {PATH: path, "unit": unit, BATCH_SIZE: size}
            return _best_match(choices[number], stated).items()

        own = rows.filter(chosen)
        columns = [series[chosen], own["settings"], own["source"], own["unit"], _timed_batch_sizes(own)]
        return _with_params(rows, chosen, usual, columns)

    def _unlabelled(self, keys: list[SeriesKey]) -> list[SeriesKey]:
        """When a second folder or batch size joins a known series, the first one keeps that series' name."""
        labelled: dict[SeriesKey, list[tuple[Record, SeriesKey]]] = defaultdict(list)
        for key in keys:
            params = dict(mapping(key[-1]))
            label = {one: params.pop(one) for one in (PATH, BATCH_SIZE) if isinstance(params.get(one), str)}
            if label and key[-1] not in self._params.get(key[:-1], ()):
                labelled[*key[:-1], canonical_params(params)].append((label, key))
        heirs: dict[SeriesKey, SeriesKey] = {}
        for plain, settings in self._last_seen(list(labelled.keys() - set(keys))).items():
            best = _best_match([label for label, _ in labelled[plain]], settings)
            heirs |= {key: plain for label, key in labelled[plain] if label == best}
        return [heirs.get(key, key) for key in keys]

    def _further_params(self, key: SeriesKey) -> list[Record]:
        """Return what each known series that has all of this one's params has besides."""
        own = mapping(key[-1])
        return [
            {name: value for name, value in params.items() if name not in own}
            for params in self._params.get(key[:-1], {}).values()
            if len(params) > len(own) and all(params.get(name) == value for name, value in own.items())
        ]


def _best_match(choices: list[Record], settings: Mapping[str, str]) -> Record:
    """Return the largest of these params that a result's settings bear out."""

    def holds(name: str, value: object) -> bool:
        if name == PATH:
            return set(str(value).split("/")) <= set(paths.labels_of(settings[PATH]))
        return settings.get(name) == value

    matches = [params for params in choices if all(holds(*item) for item in params.items())]
    return max(matches, key=lambda params: (len(params), len(params.get(PATH, ""))), default={})


def _timed_batch_sizes(rows: pa.Table) -> np.ndarray:
    """Return each row's batch size as text. Accuracy is checked at a size of its own, which is left out."""
    sizes = rows[BATCH_SIZE].cast(pa.string()).fill_null("").to_numpy()
    return np.where(equals(rows["metric"], "accuracy"), "", sizes)


def _with_params(
    rows: pa.Table, chosen: Flags, more: Callable[..., Iterable[tuple[str, str]]], columns: Iterable[Column]
) -> pa.Table:
    """Add to the params of the chosen rows what `more` makes of their cells in `columns`."""

    def joined(given: str, *cells: object) -> str:
        further = {name: value for name, value in more(*cells) if value}
        return canonical_params(mapping(given) | further) if further else given

    params = mapped(joined, [rows["params"].filter(chosen), *columns])
    return groups.with_column(rows, "params", pc.replace_with_mask(rows["params"], pa.array(chosen), params))
