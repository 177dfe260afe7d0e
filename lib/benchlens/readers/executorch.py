"""ExecuTorch's own formats (v2, the Android app's file, the plan), and the rules for all its results."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.readers.parsed import Config, Parsed, Result, failure, measured
from benchlens.readers.records import Record, listed, mapping, required, result_values, run_of, text
from benchlens.table import Stage

APP_RESULTS, LOG = "Android app results", "log"
PRIVATE = " (private)"
ANDROID, IOS, CUDA = "android", "ios", "cuda"

_LOAD_STATUS = "load_status"
_LOAD_ERRORS: dict[float, str] = {
    -1: "exception while loading",
    1: "internal error",
    2: "invalid state",
    16: "not supported",
    17: "not implemented",
    18: "invalid argument",
    19: "invalid type",
    20: "operator missing",
    32: "not found",
    33: "allocation failed",
    34: "access failed",
    35: "invalid program",
    48: "delegate incompatible",
    49: "delegate allocation failed",
    50: "delegate handle invalid",
}
_MEANINGLESS_WITHOUT_LOAD = {"token_per_sec", "generate_time"}
_MODEL_AND_CONFIG = re.compile(
    r"(.+?)_((?:(?:hf_|et_)?xnnpack|qnn|coreml|mps|vulkan|mtk|openvino|portable)(?:_.+)?"
    r"|llama3_(?:fb16|bf16|spinquant|qlora|coreml|mps|qnn|xnnpack).*)"
)
_IPHONES = {
    **{"14,5": "13", "14,4": "13 mini", "14,2": "13 Pro", "14,3": "13 Pro Max"},
    **{"14,7": "14", "14,8": "14 Plus", "15,2": "14 Pro", "15,3": "14 Pro Max"},
    **{"15,4": "15", "15,5": "15 Plus", "16,1": "15 Pro", "16,2": "15 Pro Max"},
    **{"17,3": "16", "17,4": "16 Plus", "17,1": "16 Pro", "17,2": "16 Pro Max"},
}
# Only the US models: elsewhere the same phone may have another chip, and so is another series.
_GALAXIES = {
    **{"S901": "S22 5G", "S906": "S22+ 5G", "S908": "S22 Ultra 5G"},
    **{"S911": "S23", "S916": "S23+", "S918": "S23 Ultra"},
    **{"S921": "S24", "S926": "S24+", "S928": "S24 Ultra"},
}
_NAMES = {
    **{f"iPhone{code}": f"Apple iPhone {name}" for code, name in _IPHONES.items()},
    **{
        f"samsung SM-{code}{u}": f"Samsung Galaxy {name}"
        for code, name in _GALAXIES.items()
        for u in ("U", "U1")
    },
}


def config_of(backend: str, device: str, platform: str, os: str = "") -> Config:
    return Config(table.EXECUTORCH, "", backend, mode="inference", device=device, platform=platform, os=os)


def backend_name(backend: str, quantization: str) -> str:
    """Join backend and quantization as the plan does: `xnnpack_q8`."""
    if quantization in ("", "unknown") or backend.endswith(quantization):
        return backend
    return f"{backend}_{quantization}" if backend else quantization


@lru_cache(maxsize=256)
def platform_of(*hints: str) -> str:
    """Return the platform of the first app type, OS, pool or backend that tells it."""
    starts = {ANDROID: ANDROID, IOS: IOS, "ipados": IOS, "apple": IOS, "macos": "macos", CUDA: CUDA}
    found = (starts[start] for hint in hints for start in starts if hint.lower().startswith(start))
    return next(found, "")


def split_model_file(stem: str) -> tuple[str, str]:
    """Return the model and the backend in the name of a .pte file; the backend is "" if none is known."""
    match = _MODEL_AND_CONFIG.fullmatch(stem)
    return (match[1], match[2]) if match else (stem, "")


def is_v2(record: Record) -> bool:
    return {"metric", "actual"} <= record.keys()


def v2_results(record: Record) -> Iterator[Result]:
    model, _, backend = required(record.get("name"), "model").partition(" ")
    os = text(record.get("arch"))
    platform = platform_of(text(record.get("test_name")), os)
    backend = backend_name(backend, text(record.get("dtype")))
    config = config_of(backend, text(record.get("device")), platform, os)
    yield _measurement(config, model, record, "actual")._replace(run=run_of(record))


def is_from_app(record: Record) -> bool:
    return "benchmarkModel" in record


def app_results(record: Record) -> Iterator[Result]:
    named = mapping(record["benchmarkModel"])
    model = required(named.get("name"), "model")
    backend = backend_name(text(named.get("backend")), text(named.get("quantization")))
    # The app cuts the file's name at its last two underscores, which is wrong for longer configs.
    known = split_model_file(f"{model}_{backend}" if backend else model)
    model, backend = known if known[1] else (model, backend)
    phone = mapping(record.get("deviceInfo")) or record  # September 2024 had these at the top level
    code, _, version = text(phone.get("arch")).partition(" / ")
    os = text(phone.get("os")) or f"Android {version}".strip()
    config = config_of(backend, f"{text(phone.get('device'))} {code}".strip(), ANDROID, os)
    yield _measurement(config, model, record, "actualValue" if "actualValue" in record else "actual")


def is_plan_entry(record: Record) -> bool:
    keys = record.keys()
    return keys >= {"model", "config", "device_name"} or keys >= {"model", "quant", "model_safe"}


def is_plan(record: Record) -> bool:
    return any(is_plan_entry(mapping(entry)) for entry in listed(record.get("include", record)))


def plan_results(record: Record) -> Iterator[Result]:
    """Yield what a plan, or one entry that was saved alone, says will run."""
    for entry in map(mapping, listed(record.get("include", record))):
        model = required(entry.get("model"), "model")
        if "device_name" in entry:
            pool, variant = required(entry["device_name"], "device pool"), text(entry.get("variant")).lower()
            pool = pool if variant in ("", "public") else f"{pool}_{variant}"
            config = config_of(text(entry.get("config")), pool, platform_of(pool) or ANDROID)
        else:
            model = f"{model}_{required(entry.get('quant'), 'device pool or quantization')}"
            config = config_of("cuda-aoti", "", CUDA)
        yield Result(config, model, status=table.PLANNED)


def apply_load_status(results: list[Result]) -> list[Result]:
    """Turn `load_status` from a metric into the status of its series."""
    errors = {r.series_in_run: _load_error(r) for r in results if r.metric == _LOAD_STATUS and r.value}
    kept = []
    for result in results:
        error = errors.get(result.series_in_run)
        if not error or result.status != table.OK:
            kept += [] if result.metric == _LOAD_STATUS else [result]
        elif result.metric == _LOAD_STATUS:
            kept.append(failure(result.config, result.model, Stage.LOAD, error)._replace(run=result.run))
        elif result.value and result.metric not in _MEANINGLESS_WITHOUT_LOAD:
            kept.append(result._replace(status=table.FAILED, stage=Stage.LOAD, detail=error))
    # The row without a metric is needed only where no measurement carries the failure.
    carried = {result.series_in_run for result in kept if result.stage == Stage.LOAD and result.metric}
    return [r for r in kept if r.metric or r.stage != Stage.LOAD or r.series_in_run not in carried]


def _load_error(status: Result) -> str:
    code = max(status.samples or [status.value or 0], key=abs)
    return _LOAD_ERRORS.get(code, f"load status {code:g}")


def _measurement(config: Config, model: str, record: Record, key: str) -> Result:
    metric = required(record.get("metric"), "metric")
    if not (values := result_values(record.get(key))):
        raise BenchlensError(f"{metric} has no value")
    return measured(config, model, metric, values)


def name_phones(files: Sequence[Parsed], *, device_given: bool) -> None:
    """Name the phones in raw files, and leave out the results that records beside them were made from.

    Phones report a hardware id, where the device farm, its pools and v3 records use a name.
    """
    recorded = {
        _identity(result, result.config.device.removesuffix(PRIVATE))
        for other in files
        if other.format not in (APP_RESULTS, LOG)
        for result in other.results
    }
    for parsed in (parsed for parsed in files if parsed.format in (APP_RESULTS, LOG)):
        kept = []
        for result in parsed.results:
            hardware = result.config.device
            name = _NAMES.get(hardware) or re.sub("^google (?=Pixel)", "Google ", hardware)
            if result.metric and _identity(result, name) in recorded:
                parsed.assumptions.append("its results are also in the records beside it, which count.")
                continue
            if name != hardware and not device_given:
                advice = f"{hardware} is taken for the public {name!r}. For another, use --set device=NAME."
                parsed.assumptions.append(advice)
            kept.append(result._replace(config=result.config._replace(device=name)))
        parsed.results = kept


def _identity(result: Result, device: str) -> tuple[str, ...]:
    return result.model, result.config.backend, device, result.config.os, result.metric
