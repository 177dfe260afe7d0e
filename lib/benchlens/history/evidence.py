"""The stored evidence of a commit, tied to the series that it is about."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from benchlens import labels, readers
from benchlens.evidence import Environment, Evidence, PhaseSheet, PhaseTable, TraceSummary
from benchlens.history.points import Point
from benchlens.history.project import Project
from benchlens.history.snapshot import Snapshot
from benchlens.store.base import Run
from benchlens.store.evidence_files import EvidenceFiles

_TRACE_ENDING = re.compile(r"(_rank_\d+)?([._]pt)?([._]trace)?\.json(\.gz)?$", re.IGNORECASE)
_DELIMITER = re.compile(r"[\W_]")
_LATER_RANK = re.compile(r"_rank_[1-9][^/]*$")


class _Catalogue(NamedTuple):
    configs: dict[int, dict[str, Any]]  # by config id
    series: dict[int, dict[str, int]]  # by config id and model: the series' id


class RunEvidenceIndex:
    """The evidence of one run, whose attempts share it. Every method answers by series id."""

    def __init__(self, snapshot: Snapshot, project: Project, attempts: Sequence[Run], *, alone: bool) -> None:
        """`alone` says that no other run of the commit has any of this one's configs."""
        self._snapshot, self._project, self._attempts, self._alone = snapshot, project, attempts, alone
        self.files = EvidenceFiles(snapshot.storage_of(attempts[0]).folder, *attempts[0].name[1:])
        self._fitting: dict[tuple[tuple[str, str], ...], list[int]] = {}

    def phases(self) -> dict[int, tuple[PhaseTable, str]]:
        """Return each series' table and model. The newest counts, and a JSON twin before its CSV."""
        found: dict[int, tuple[PhaseTable, str]] = {}
        from_csv = [table for sheet in self.files.read(PhaseSheet) for table in readers.phase_tables(sheet)]
        for table in [*from_csv, *self.files.read(PhaseTable)]:
            configs = self._configs_fitting(table.config)
            for model in table.seconds:
                found |= dict.fromkeys(self._only_owner(table, configs, model), (table, model))
        return found

    def traces(self) -> dict[int, TraceSummary]:
        """Return each series' newest trace; of a distributed run, that of the first rank."""
        found: dict[int, TraceSummary] = {}
        for trace in self.files.read(TraceSummary):
            if _LATER_RANK.search(trace.source):
                continue
            stem = _TRACE_ENDING.sub("", trace.source).removesuffix("/trace")
            model = self._model_named_in(stem)
            named = readers.config_from_name(stem.removesuffix(_file_safe(model)).rstrip("_-."))
            # The harness's default prefix, "inductor", is no more than a guess at the backend.
            configs = self._configs_fitting((named if "device" in named else {}) | trace.config)
            found |= dict.fromkeys(self._only_owner(trace, configs, model), trace)
        return found

    def environments(self, models: Collection[str] | None = None) -> Iterator[tuple[int, Environment]]:
        """Yield the series of these models with each environment that they ran in, oldest first."""
        for environment in self.files.read(Environment):
            configs = self._configs_fitting(environment.config)
            own = set(environment.models) or self._models
            for model in own if models is None else own.intersection(models):
                series = self._series_of(configs, model)
                for one in self._nearest(environment, series) if environment.models else series:
                    yield one, environment

    @cached_property
    def _catalogue(self) -> _Catalogue:
        def build() -> _Catalogue:
            series: dict[int, dict[str, int]] = defaultdict(dict)
            columns = (project.series[name].tolist() for name in ("config_id", "model", "id"))
            for config, model, series_id in zip(*columns, strict=True):
                series[config][model] = series_id
            configs = zip(project.configs.index.tolist(), labels.records(project.configs), strict=True)
            return _Catalogue(dict(configs), dict(series))

        project = self._project
        return self._snapshot.remember(("series by config", project.name), build)

    @cached_property
    def _configs(self) -> list[int]:
        reported = {config for run in self._attempts for config in run.configs}
        return sorted(reported & self._catalogue.configs.keys())

    @cached_property
    def _models(self) -> set[str]:
        return {model for config in self._configs for model in self._catalogue.series[config]}

    @cached_property
    def _models_by_file_name(self) -> dict[str, str]:
        return {_file_safe(model): model for model in self._models}

    @cached_property
    def _sources(self) -> dict[int, set[str]]:
        """The files that each series' results came from. It takes a query, so only doubt asks for it."""
        rows = self._snapshot.rows(self._attempts, {}, ["series_id", "source"])
        sources = defaultdict(set)
        for row in rows.group_by(rows.column_names).aggregate([]).to_pylist():
            sources[row["series_id"]].add(row["source"])
        return dict(sources)

    def _configs_fitting(self, stated: Mapping[str, str]) -> list[int]:
        key = tuple(stated.items())
        if key not in self._fitting:
            self._fitting[key] = [one for one in self._configs if _fits(stated, self._catalogue.configs[one])]
        return self._fitting[key]

    def _series_of(self, configs: Sequence[int], model: str) -> list[int]:
        by_config = self._catalogue.series
        series = [by_config[config][model] for config in configs if model in by_config[config]]
        return series if self._alone else [one for one in series if one in self._sources]

    def _nearest(self, piece: Evidence, series: list[int]) -> list[int]:
        """Of series that fit equally, return those whose results lie closest to the evidence's file."""
        if len(series) < 2:
            return series
        closeness = {
            one: max(_shared_start(piece.source, source) for source in self._sources[one])
            for one in series
            if one in self._sources
        }
        return [one for one in closeness if closeness[one] == max(closeness.values())]

    def _only_owner(self, piece: Evidence, configs: Sequence[int], model: str) -> list[int]:
        """A measurement is of one series. If it could be of several, it explains none."""
        series = self._nearest(piece, self._series_of(configs, model))
        return series if len(series) == 1 else []

    def _model_named_in(self, stem: str) -> str:
        """Return the model whose name a trace's ends in. Where a run has one model, any trace is its."""
        starts = [0, *(delimiter.end() for delimiter in _DELIMITER.finditer(stem))]
        for start in starts:  # the longest first: hf_T5 before T5
            if model := self._models_by_file_name.get(stem[start:]):
                return model
        # A name that gives a config is the harness's, and so is of some other model.
        is_free = "device" not in readers.config_from_name(stem)
        return next(iter(self._models)) if is_free and len(self._models) == 1 else ""


def evidence_at(snapshot: Snapshot, project: Project, point: Point) -> list[RunEvidenceIndex]:
    """Return the evidence of each run of a commit, oldest run first."""
    attempts: dict[str, list[Run]] = {}
    for run in point.runs:
        attempts[run.run_id] = [*attempts.pop(run.run_id, []), run]
    indexes = []
    for run_id, own in attempts.items():
        elsewhere = {config for run in point.runs if run.run_id != run_id for config in run.configs}
        alone = all(elsewhere.isdisjoint(run.configs) for run in own)
        indexes.append(RunEvidenceIndex(snapshot, project, own, alone=alone))
    return indexes


def evidence_version(snapshot: Snapshot, points: Sequence[Point]) -> tuple[Path, ...]:
    """Return a key for caches. Evidence can be added without changing the version of the store."""
    return tuple(
        path
        for point in points
        for run in point.runs
        for path in EvidenceFiles(snapshot.storage_of(run).folder, run.commit, run.run_id).paths(Evidence)
    )


def _shared_start(one: str, other: str) -> int:
    """Count characters, not folders: try1_compilation_metrics.csv is nearer try1.csv than try2.csv."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _file_safe(model: str) -> str:
    return re.sub(r"[/\\]", "_", model)


def _fits(stated: Mapping[str, str], config: Mapping[str, str]) -> bool:
    """A series' params may hold more than its own records state, such as its folder."""
    return all(
        config[column] == value or (column == "params" and _has_settings(config[column], value))
        for column, value in stated.items()
    )


def _has_settings(params: str, wanted: str) -> bool:
    try:
        settings = json.loads(params)
        return all(settings.get(name) == value for name, value in json.loads(wanted).items())
    except (ValueError, AttributeError):  # params can be set to any text
        return False
