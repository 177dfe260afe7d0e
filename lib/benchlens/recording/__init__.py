"""`record`: time a user's model with and without `torch.compile`, into a folder that every command reads.

This file lays out the folder, and `timing.py` measures. Both run in every measured process, and so they load
neither pandas nor the store, nor `runner`, which starts those processes.
"""

import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchlens.errors import BenchlensError

_RESULTS = "recorded.csv"  # a folder that holds this file was made here, and may be replaced
_DEFAULT_OUTPUT = Path("benchlens-results", f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}")
_STAGES = {"eager_fail_to_run": "eager", "fail_to_run": "performance", "fail_accuracy": "accuracy"}
_recorded: dict[Path, object] = {}  # the shapes behind each folder that this process wrote


def record(
    model: Callable[..., Any],
    inputs: Any = (),
    *,
    name: str,
    train: bool | Callable[[Any], Any] = False,
    tolerance: float | None = None,
    seconds: float = 2.0,
    **options: Any,
) -> dict[str, Any]:
    """Measure a module or function, and return its metrics. `options` are those of `torch.compile`."""
    if not (isinstance(name, str) and name.isprintable() and name.strip()):
        raise BenchlensError(f"A model's name is one line of text, not {name!r}.")
    if (name := name.strip()) not in (os.environ.get("BENCHLENS_MODELS", "").splitlines() or [name]):
        return {}
    if find_spec("torch") is None:
        raise BenchlensError("record needs PyTorch. Install it, or Benchlens with its extra [torch].")
    from benchlens.recording import timing

    step = timing.Step(model, inputs, train, options)
    series = _series(name, "training" if train else "inference", step.device.type, options)
    root = Path(os.environ.get("BENCHLENS_OUTPUT") or _DEFAULT_OUTPUT).absolute()
    digest = "_" + hashlib.sha256(series["params"].encode()).hexdigest()[:6] if series["params"] else ""
    config = "{backend}_{mode}_{device}".format_map(series) + digest
    folder = root / config / re.sub(r"[/\\]|^(?=\.)", "_", name)  # readers pass over a hidden folder
    shapes = name, [(one.shape, one.dtype) for one in step.tensors]
    if _recorded.setdefault(folder, shapes) != shapes:
        raise BenchlensError(f"{name} was already recorded with other shapes. Give each its own name.")
    try:
        _begin(folder, timing.environment(step.device))
    except (OSError, ValueError) as error:
        raise BenchlensError(f"Cannot write results and run.json to {root}: {error}") from None
    _write(folder, series, {"accuracy": "fail_to_run"})  # it stands if the model kills the process
    results, error_text = timing.measure(step, folder, seconds, tolerance)
    _write(folder, series, results)
    if error_text:  # between the harness's banner and result, by which `logs` ties it to the model
        banner = f"{step.device.type} {'train' if train else 'eval'} {name}"
        (folder / "error.log").write_text(f"{banner}\n{error_text}\n{results['accuracy']}\n", "utf-8")
    said = "{abs_latency:.3g} ms, speedup {speedup:.2f}, " * ("speedup" in results) + "{accuracy}"
    print(f"{name}: {said.format_map(results)} ({folder})", file=sys.stderr)
    return results


def _series(name: str, mode: str, device: str, options: Mapping[str, Any]) -> dict[str, str]:
    """Shapes and dtypes are left out: a change to them is a change of the model, which is to be judged."""
    stated = {key: value for key, value in options.items() if value is not None}
    plain = json.loads(json.dumps(stated, default=lambda one: getattr(one, "__name__", type(one).__name__)))
    backend = f"{plain.pop('backend', 'inductor')}_{plain.pop('mode', 'default')}".removesuffix("_default")
    params = json.dumps(plain, sort_keys=True) if plain else ""
    return {"model": name, "backend": backend, "mode": mode, "device": device, "params": params}


def _begin(folder: Path, environment: Mapping[str, Any]) -> None:
    """Replace the model's earlier results. Those of another commit are kept, and must not pass for these."""
    run_json = folder.parents[1] / "run.json"
    earlier = json.loads(run_json.read_bytes()) if run_json.exists() else {}
    facts = earlier | {"time": datetime.now(UTC).isoformat(timespec="seconds")}
    facts["environment"] = {**earlier.get("environment", {}), **environment}
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "describe", "--always", "--dirty", "--exclude=*", "--abbrev=40"]
        facts["commit"] = subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL).strip()
    if facts.get("commit") != earlier.get("commit") and any(run_json.parent.glob(f"*/*/{_RESULTS}")):
        raise BenchlensError(f"{run_json.parent} holds the results of another commit. Name an empty folder.")
    if (folder / _RESULTS).exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").write_text(json.dumps(facts))
    (folder / "run.json").replace(run_json)  # whole, as another process may be reading it


def _write(folder: Path, series: Mapping[str, str], results: Mapping[str, Any]) -> None:
    word, samples = results["accuracy"], results.get("samples", {})
    status = ["failed", _STAGES[word]] if word in _STAGES else ["ok", ""]
    with (folder / _RESULTS).open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow([*series, "metric", "value", "samples", "status", "stage", "detail"])
        rows.writerow([*series.values(), "accuracy", "", "", *status, word])
        for metric in sorted(results.keys() - {"accuracy", "samples"}):
            rows.writerow([*series.values(), metric, results[metric], samples.get(metric), "ok", "", ""])
