"""The evidence in v3 records: the runner, dependencies and flags of each model, and its compile phases."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypedDict

import msgspec

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.evidence import Environment, Evidence, FactGroup
from benchlens.masking import masked
from benchlens.metrics import METRICS
from benchlens.readers.entries import DAMAGE, Entry
from benchlens.readers.evidence.phases import FILE_NAME, FORMAT, TAG, PhaseTable, harness_config
from benchlens.readers.facts import Stated
from benchlens.readers.inductor import config_from_name
from benchlens.readers.limits import MAX_FILE_BYTES
from benchlens.readers.parsed import BadLine, NotResultsError, Parsed, Result, RowOrigin
from benchlens.readers.records import Record, mapping, numbers, text, unpacked
from benchlens.readers.v3 import V3Record
from benchlens.text import decode

Facts = dict[str, str]


class _HarnessRecord(TypedDict):
    benchmark: Any
    model: Record
    metric: Record


_Pairs = tuple[tuple[str, str], ...]  # a dict that can be a key

_DRIVER_VERSION = re.compile(r"\d+(\.\d+)+")
# A cloud machine's or a container's name, which is another in each job.
_HOST_NAME = re.compile(r"(ip|ec2)-\d.*|(i-)?[0-9a-f]{12,}|(fv-az|runnervm).*")
_RUNNER_FIELDS = {
    "cpu_info": "CPU",
    "cpu_count": "CPU count",
    "mem_info": "memory",
    "gpu_info": "GPU",
    "gpu_count": "GPU count",
    "gpu_mem_info": "GPU memory",
}
_NAMES_A_VERSION = re.compile(r"(.*_)?(version|driver)", re.IGNORECASE)
# These choose models, name files or differ from model to model. None changes how a model runs.
_INCIDENTAL_FLAGS = {
    *("only", "filter", "exclude", "exclude_exact", "total_partitions", "partition_id", "batch_size"),
    *("output", "output_directory", "profiler_trace_name", "baseline", "save_model_outputs_to"),
    *("compare_model_outputs_with", "distributed_master_port", "rank", "device_index", "device", "tag"),
    *("verbose", "quiet", "progress", "diff_branch"),
}
_NOT_SET = {"", "false", "none", "null", "[]", "{}"}
_HASH_LENGTH = 12


def holds_phases(entry: Entry) -> bool:
    return entry.suffix in (".json", ".jsonl") and bool(FILE_NAME.search(entry.base_name))


def parse(entry: Entry, *, only_phases: bool = True) -> Parsed:
    """Read the harness's records, as JSON lines or an array."""
    parsed, found = Parsed(FORMAT), RecordEvidence(entry.name, only_phases=only_phases)
    content = decode(entry.content(MAX_FILE_BYTES))
    documents: list[tuple[int | None, Any]]
    if content.lstrip().startswith("["):
        documents = [(None, raw) for raw in msgspec.json.decode(content, type=list[msgspec.Raw])]
    else:
        documents = [(number, line) for number, line in enumerate(content.split("\n"), 1) if line.strip()]
    for line, document in documents:
        try:
            found.add_harness(V3Record.of(msgspec.json.decode(document, type=_HarnessRecord)))
        except (BenchlensError, msgspec.DecodeError) as error:
            parsed.bad_lines.append(BadLine(line, f"not a record of the harness: {error}"))
    parsed.evidence = found.pieces()
    if not parsed.evidence and not parsed.bad_lines:
        raise NotResultsError("a file of compile phases that lists none")
    return parsed


def parse_twin(entry: Entry) -> Parsed:
    """Return the flags in the JSON twin of a results file. Its numbers were read from the CSV."""
    with suppress(BenchlensError, NotResultsError, *DAMAGE):  # a broken twin costs only the flags
        pieces = parse(entry, only_phases=False).evidence
        return Parsed(FORMAT, evidence=[one for one in pieces if isinstance(one[1], Environment)])
    return Parsed(FORMAT)


class RecordEvidence:
    def __init__(self, source: str, *, only_phases: bool = False) -> None:
        """`only_phases` is for a file that is known to hold them. A database mixes them with results."""
        self._source, self._only_phases = source, only_phases
        # By run, file name, device, tag and model. Each record holds one phase of one model.
        self._phases: dict[tuple[Stated, str, str, str, str], dict[str, float]] = defaultdict(dict)
        self._tags: dict[tuple[Stated, str], str] = {}
        self._models: dict[tuple[RowOrigin, _Pairs, FactGroup, _Pairs], list[str]] = defaultdict(list)
        self._seen: set[object] = set()

    def add_result(self, record: V3Record, result: Result) -> None:
        """Keep the environment of a result of any producer but Inductor's harness."""
        if result.status != table.OK or not self._is_first(result.series_in_run):
            return
        config = result.config
        facts = _record_facts(record.runner, record.dependencies, record.extra)
        # What names the series, such as a phone and its OS, cannot differ within it.
        facts[FactGroup.RUNNER] = {
            name: value for name, value in facts[FactGroup.RUNNER].items() if value not in config
        }
        origin = RowOrigin(self._source, config.project, config.platform, result.run)
        self._keep(origin, config._asdict(), result.model, facts)

    def add_harness(self, record: V3Record) -> None:
        """Keep a record's compile phase, if it is one, and the environment of its model."""
        if text(record.extra.get("accuracy")).lower() == "true":
            return  # an accuracy run has flags of its own, and times nothing
        model, device = record.model_name, text(record.extra.get("device"))
        named_in_full = "device" in config_from_name(self._source)
        file_name = self._source if named_in_full else text(record.extra.get("output")) or self._source
        if record.metric_name == TAG:  # the harness writes a line's tag before its phases
            self._tags[record.run, model] = record.word
        elif (seconds := self._phase_seconds(record)) is not None:
            tag = self._tags.get((record.run, model), "")
            phases = self._phases[record.run, file_name, device, tag, model]
            if phases.get(record.metric_name, seconds) != seconds:  # the model ran again
                phases.clear()
            phases[record.metric_name] = seconds
        if self._is_first((record.run, file_name, model)):
            facts = _record_facts(record.runner, record.dependencies, {})
            facts[FactGroup.FLAGS] = _flags(record.extra)
            origin = RowOrigin(self._source, table.INDUCTOR, stated=record.run)
            self._keep(origin, harness_config(file_name, device), model, facts)

    def is_phase(self, record: V3Record) -> bool:
        """Whether a record of the harness holds a compile phase, which must not become a result."""
        return record.metric_name != TAG and self._phase_seconds(record) is not None

    def pieces(self) -> list[tuple[RowOrigin, Evidence]]:
        source = self._source
        tables: dict[object, tuple[RowOrigin, PhaseTable]] = {}  # one for each config and list of phases
        for (run, name, device, tag, model), phases in self._phases.items():
            config, origin = harness_config(name, device, tag), RowOrigin(source, table.INDUCTOR, stated=run)
            empty = PhaseTable(list(phases), {}, names_are_certain=True, source=source, config=config)
            _, own = tables.setdefault((run, name, device, tag, *phases), (origin, empty))
            own.seconds[model] = list(phases.values())
        environments = [
            (origin, Environment(models, group, dict(facts), source=source, config=dict(config)))
            for (origin, config, group, facts), models in self._models.items()
        ]
        return [*tables.values(), *environments]

    def _phase_seconds(self, record: V3Record) -> float | None:
        """The harness writes a phase's time as text, and a result as a number."""
        if self._only_phases:
            values = numbers(record.word or record.metric.get("benchmark_values"))
            if not values:
                raise BenchlensError(f"{record.metric_name} has no time")
            return values[-1]
        is_time = record.word.replace(".", "", 1).isdecimal()
        return float(record.word) if is_time and record.metric_name not in {*METRICS, "accuracy"} else None

    def _is_first(self, key: object) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def _keep(
        self, origin: RowOrigin, config: dict[str, str], model: str, groups: dict[FactGroup, Facts]
    ) -> None:
        stated = tuple((column, value) for column, value in config.items() if value)
        for group, facts in groups.items():
            if facts:
                self._models[origin, stated, group, tuple(sorted(facts.items()))].append(model)


def _record_facts(runner: Record, dependencies: Record, extra: Record) -> dict[FactGroup, Facts]:
    """Return what any producer's v3 record says. `extra` is its benchmark's `extra_info`."""
    name, kind, more = text(runner.get("name")), text(runner.get("type")), mapping(runner.get("extra_info"))
    is_host = name == text(more.get("hostname")) or _HOST_NAME.fullmatch(name)
    machine = {
        "runner": "" if is_host else name,
        # ExecuTorch's CUDA benchmark puts the driver's version where others put the GPU or the OS.
        "driver" if _DRIVER_VERSION.fullmatch(kind) else "runner type": kind,
        **{label: text(runner.get(field)) for field, label in _RUNNER_FIELDS.items()},
        **{key: text(value) for key, value in (extra | more).items() if _NAMES_A_VERSION.fullmatch(key)},
    }
    versions = {name: _version(dependency) for name, dependency in dependencies.items()}
    return {
        # ClickHouse exports an absent count as 0.
        FactGroup.RUNNER: {text(name): value for name, value in machine.items() if value not in ("", "0")},
        FactGroup.DEPENDENCIES: {text(name): version for name, version in versions.items() if version},
    }


def _flags(extra: Record) -> Facts:
    """Return the flags that are set, from the `extra_info` of a record of Inductor's harness."""
    values = {name: _written(value) for name, value in extra.items() if name not in _INCIDENTAL_FLAGS}
    return {
        f"--{text(name).replace('_', '-')}": masked(value, name)
        for name, value in values.items()
        if value.lower() not in _NOT_SET
    }


def flattened(environment: Mapping[str, Any]) -> Facts:
    """Return run.json's `environment` as text, with the keys of nested objects joined by dots."""
    facts: Facts = {}
    for name, value in environment.items():
        if isinstance(value, dict):
            facts |= {f"{text(name)}.{inner}": word for inner, word in flattened(value).items()}
        elif value is not None:
            facts[text(name)] = masked(_written(value), name)
    return facts


def _version(dependency: Any) -> str:
    fields = mapping(dependency, ("repo", "branch", "sha", "version"))
    if not fields:
        return text(dependency)
    version, commit = text(fields.get("version")), text(fields.get("sha"))[:_HASH_LENGTH]
    return f"{version} ({commit})" if version and commit else version or commit


def _written(value: Any) -> str:
    """Write a value the same whether it came as JSON or, from ClickHouse, as text."""
    value = unpacked(value)
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True)
    word = text(value)
    return word.lower() if word.lower() in ("true", "false") else word
