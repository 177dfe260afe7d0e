"""The Inductor harness's v3 records, a record for each CSV cell, put back together into lines."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from benchlens.errors import BenchlensError
from benchlens.readers import inductor
from benchlens.readers.inductor_names import ACCURACY, config_from_name
from benchlens.readers.parsed import BadLine, Config, Parsed, Result
from benchlens.readers.records import number, numbers, text
from benchlens.readers.spelling import whole_number
from benchlens.readers.v3 import V3Record

PRODUCER = "TorchInductor"


@dataclass
class _Line:
    first: V3Record
    line: int | None
    config: Config
    words: dict[str, str] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)

    def has(self, column: str) -> bool:
        return column in self.words or column in self.numbers


class InductorRecords:
    """Collects the records of one file."""

    def __init__(self, file_name: str, overrides: Mapping[str, str]) -> None:
        self._from_file, self._overrides = config_from_name(file_name), overrides
        self._lines: list[_Line] = []
        self._open: dict[object, _Line] = {}

    def add(self, record: V3Record, line_number: int | None) -> None:
        column, run = record.metric_name, record.run
        config = inductor.config_of(self._named(record), text(record.extra.get("device")), "")
        output = [text(record.extra.get(option)).lower() for option in ("output", ACCURACY)]
        key = (run.commit, run.run_id, run.attempt, config, record.model_name, *output)
        line = self._open.get(key)
        # The harness writes a line's cells in a row. A database returns them in any order, some twice.
        if line is None or (line.has(column) and not run.commit):
            line = self._open[key] = _Line(record, line_number, config)
            self._lines.append(line)
        if record.word:
            line.words[column] = record.word
        elif values := numbers(record.metric.get("benchmark_values")):
            line.numbers[column] = values[-1]

    def finish(self, parsed: Parsed) -> None:
        """Add the results to `parsed`."""
        timed = {(line.first.run.commit, line.config) for line in self._lines if line.has("speedup")}
        latest: dict[object, Result] = {}
        for line in self._lines:
            try:
                for result in _results(line, with_counters=(line.first.run.commit, line.config) not in timed):
                    result = result._replace(run=line.first.run)
                    latest[result.series_in_run, ACCURACY in result.values] = result
            except BenchlensError as error:
                parsed.bad_lines.append(BadLine(line.line, str(error)))
        parsed.results += latest.values()

    def _named(self, record: V3Record) -> dict[str, str]:
        """Return what the CSV's name would give: the record's own backend is `inductor` for most variants."""
        if "device" in self._from_file:
            named = self._from_file
        elif output := text(record.extra.get("output")):
            named = config_from_name(output)
        else:
            named = {
                "suite": record.suite,
                "backend": text(record.model.get("backend")) or inductor.DEFAULT_BACKEND,
                "dtype": text(record.benchmark.get("dtype")),
                "mode": text(record.benchmark.get("mode")),
            }
        return {**named, **self._overrides}


def _results(line: _Line, *, with_counters: bool) -> Iterator[Result]:
    model, config, batch_size = line.first.model_name, line.config, None
    if tag := line.words.get("tag"):
        config = config._replace(params=inductor.config_of({}, "", tag).params)
    with suppress(BenchlensError):
        batch_size = whole_number(number(line.first.extra.get("batch_size")))
    if line.has(ACCURACY):
        wanted = inductor.COUNTERS if with_counters else ()
        counters = {name: value for name, value in line.numbers.items() if name in wanted}
        yield inductor.accuracy_result(
            config, model, batch_size, line.words.get(ACCURACY, "0.0000"), counters
        )
    if line.has("speedup"):
        measurements = {name: value for name, value in line.numbers.items() if name in inductor.MEASUREMENTS}
        yield inductor.performance_result(
            config, model, batch_size, line.words.get("speedup", ""), measurements
        )
