"""What is timed, and against what.

The doors are `command` and `script`, a whole process each; `library`, one call with the imports done;
`api`, the first request to a new server; `page`, a reload; and `click`, a choice that was not made before.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from servers import Servers
from trials import SAMPLE, Cost, Machine, Word

STORES = ["sample", "real", "quarter", "year"]
FORMATS = ["pytest_benchmark", "google_benchmark", "asv", "github_action", "pr_time", "wide_table"]
PAGES = {
    "overview": "",
    "alerts": "alerts",
    "compare": "commits",
    "models": "models",
    "logs": "logs",
    "data": "data",
}
# Two nights and two weeks of each store.
NIGHTS = {"sample": ["8b262d3", "48fb174"]} | {store: ["latest"] for store in STORES[1:]}
WEEKS = {
    "sample": ["2026-12-07..2026-12-13", "2026-12-14..2026-12-20"],
    "real": ["2023-03-20..2023-03-26", "2023-03-27..2023-04-02"],
} | {store: ["2025-03-17..2025-03-23", "2025-03-24..2025-03-30"] for store in STORES[2:]}

_PANDAS_SUMMARY = """import sys, numpy as np, pandas as pd
rows = pd.read_parquet(sys.argv[1])
passed = rows[(rows["status"] == "ok") & (rows["value"] > 0)]
configs = ["commit", "suite", "backend", "dtype", "mode", "device", "metric"]
passed.assign(log=np.log(passed["value"])).groupby(configs)[["value", "log"]].mean()"""
_READ_CSV = """import sys, pathlib, pandas as pd
for file in pathlib.Path(sys.argv[1]).rglob("*.csv"):
    pd.read_csv(file, header=None, names=range(40), on_bad_lines="skip")"""
_ONE_REGEX = """import re, sys
error = re.compile(r"\\w*(Error|Exception)\\b|fail")
sum(bool(error.search(line)) for line in open(sys.argv[1] + "/job.log"))"""
_JSON_LOAD = "import json, sys\nfor path in sys.argv[1:]: json.load(open(path))"
# HolisticTraceAnalysis is no dependency. It is the peer where it can be imported.
_TRACE_DIFF = """import os, sys
from hta.trace_diff import DeviceType, TraceDiff
TraceDiff.compare_traces(*map(os.path.dirname, sys.argv[1:]), device_type=DeviceType.ALL)"""
# A thousand synthetic models with 1% of noise, and 12% in every fiftieth, which keeps `measure` running.
_MODELS = r"""awk -v seed=$$ 'BEGIN { srand(seed); print "model,latency(ms)"
    for (i = 0; i < 1000; i++) print "m" i "," 10 + (rand() - 0.5) * (i % 50 ? 0.1 : 1.2)
}' > "$BENCHLENS_OUTPUT/results.csv"
"""
_RUNS = 24


class Peer(NamedTuple):
    name: str
    trial: Callable[[], Cost]


class Case(NamedTuple):
    name: str
    trial: Callable[[], Cost]
    peer: Peer
    slow: bool = False

    @property
    def usual(self) -> bool:
        return not self.slow and not self.name.endswith(".year")


def all_cases(machine: Machine) -> list[Case]:
    floor = Peer("import", partial(machine.python, "import pandas"))
    start = Case("help.command.nothing", partial(machine.benchlens, "--help"), floor)
    parts = (
        _ingests(machine, floor),
        _questions(machine, floor),
        _files(machine, floor),
        _served(machine, floor),
    )
    return [start, *(case for part in parts for case in part)]


def _ingests(machine: Machine, floor: Peer) -> Iterator[Case]:
    def ingest(name: str, into: str = "") -> Cost:
        return machine.benchlens("ingest", machine.input(name), "--store", machine.new_store(like=into))

    def by_library() -> Cost:
        return machine.call(f"ingest({str(machine.input('night'))!r})", machine.new_store())

    read_csv = Peer("read_csv", lambda: machine.python(_READ_CSV, machine.input("real")))
    yield Case("ingest.command.sample", partial(ingest, "sample"), floor)
    yield Case("ingest.command.real", partial(ingest, "real"), read_csv)
    yield Case("ingest.library.night", by_library, floor)
    yield Case(
        "ingest.command.year", partial(ingest, "night", "year"), Peer("empty", partial(ingest, "night"))
    )
    for name in ["many_runs", "torch_trace", *FORMATS]:
        yield Case(f"ingest.command.{name}", partial(ingest, name), floor, slow=True)


def _questions(machine: Machine, floor: Peer) -> Iterator[Case]:
    def command(store: str, words: list[str]) -> Cost:
        return machine.benchlens(*words, "--store", machine.store(store))

    def call(store: str, method: str) -> Cost:
        return machine.call(method, machine.store(store))

    def questions(store: str) -> dict[str, tuple[list[str], str]]:
        """Return each feature's command, and its method if it has one."""
        nights, weeks = NIGHTS[store], WEEKS[store]
        sides = repr(tuple([None, *nights][-2:]))
        return {
            "compare": (["compare", *nights], f"compare{sides}.headline"),
            "ranges": (["compare", *weeks], f"compare{tuple(weeks)}.headline"),
            "alerts": (["alerts"], "alerts()"),
            "report": (["report"], "period().headline"),
            "summary": (["summary", "--commit", "latest", "--project", "inductor"], "summary()"),
            "best": (["best"], "best()"),
            "explain": (["explain", *nights], f"explain{sides}.summary"),
            "logs": (["logs", "--commit", "latest", "--project", "inductor"], "failures()"),
        }

    usual_on_a_quarter = ("compare", "ranges", "alerts", "summary")
    for feature in questions("sample"):
        for store in STORES if feature != "logs" else ["sample"]:  # the others have no logs
            words, method = questions(store)[feature]
            slow = store == "quarter" and feature not in usual_on_a_quarter
            yield Case(f"{feature}.command.{store}", partial(command, store, words), floor, slow)
            yield Case(f"{feature}.library.{store}", partial(call, store, method), floor, store != "sample")

    script = "import benchlens, sys; benchlens.connect(sys.argv[1]).summary()"
    pandas = Peer("pandas", lambda: machine.python(_PANDAS_SUMMARY, machine.input("plain_quarter")))
    yield Case("summary.script.quarter", lambda: machine.python(script, machine.store("quarter")), pandas)


def _files(machine: Machine, floor: Peer) -> Iterator[Case]:
    def traces() -> list[Word]:
        return [machine.input("traces") / side / "trace.json" for side in ("base", "head")]

    def measure() -> Cost:
        options: list[Word] = ["--max-runs", str(_RUNS), "--work-dir", machine.new_store()]
        return machine.benchlens("measure", "--base", _MODELS, "--head", _MODELS, *options)

    name, reader = ("HTA", _TRACE_DIFF) if find_spec("hta") else ("json.load", _JSON_LOAD)
    peer = Peer(name, lambda: machine.python(reader, *traces()))
    yield Case("explain.command.traces", lambda: machine.benchlens("explain", *traces()), peer)
    peer = Peer("regex", lambda: machine.python(_ONE_REGEX, machine.input("log")))
    yield Case("logs.command.log", lambda: machine.benchlens("logs", machine.input("log")), peer)
    yield Case("measure.command.models", measure, floor)


def _served(machine: Machine, floor: Peer) -> Iterator[Case]:
    servers = Servers(machine)
    blank = Peer("blank", partial(servers.page, "blank"))
    cold = Peer("cold", partial(servers.first_page, "blank"))

    def upload() -> Cost:
        return servers.request("", "api/runs", max(SAMPLE.glob("inductor/*.zip")).read_bytes())

    yield Case("ingest.api.sample", upload, floor)
    for store in STORES:
        slow = store != "sample"
        for route in ("compare", "alerts"):
            ask = partial(servers.request, store, f"api/{route}?project=inductor")
            yield Case(f"{route}.api.{store}", ask, floor, slow)
    for store in ["nothing", *STORES]:
        slow = store not in ("nothing", "quarter")
        yield Case(f"start.page.{store}", partial(servers.first_page, store), cold, slow)
    for store in STORES:
        for feature, path in PAGES.items():
            slow = store != "sample" and (store, feature) != ("quarter", "overview")
            yield Case(
                f"{feature}.page.{store}", partial(servers.page, store, f"{path}?range=year"), blank, slow
            )
    for store in STORES[2:]:
        yield Case(f"filter.click.{store}", partial(servers.filter_click, store), blank)
        yield Case(f"model.click.{store}", partial(servers.model_click, store), blank)
    for store in STORES[1:]:
        yield Case(f"crowd.page.{store}", partial(servers.crowd, store), blank, slow=True)
