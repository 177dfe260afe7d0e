"""ExecuTorch runs: for each commit an Android and an iOS run, with plan, v3 records and logs."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from sample import evidence, executorch_logs, stories
from sample.files import Files, gzipped, json_lines, text, under
from sample.nights import NIGHTS, Run, nightly, seeded

Record = dict[str, object]


class Phone(NamedTuple):
    name: str
    os: str
    pool: str
    variant: str
    slowness: float
    noise: float
    backends: tuple[str, ...]


class Model(NamedTuple):
    name: str
    latency_ms: float
    load_ms: float
    memory_mb: float


class Case(NamedTuple):
    model: Model
    backend: str
    platform: str
    phone: Phone

    def has(self, story: stories.Story, night: int) -> bool:
        return story.hits(self.model.name, (self.backend, self.platform, self.phone.name), night)

    @property
    def plan_entry(self) -> Record:
        pool = {"device_name": self.phone.pool, "variant": self.phone.variant}
        return {"model": self.model.name, "config": self.backend, **pool, "device_arn": "arn:example"}


_QUALCOMM, _APPLE = ("xnnpack_q8", "qnn_q8"), ("xnnpack_q8", "coreml_fp16", "mps")
_S22 = "Samsung Galaxy S22 5G"
_PHONES = {
    "android": [
        Phone(_S22, "Android 13", "samsung_galaxy_s22", "public", 1.15, 0.13, _QUALCOMM),
        Phone(f"{_S22} (private)", "Android 13", "samsung_galaxy_s22", "private", 1.0, 0.009, _QUALCOMM),
        Phone("Google Pixel 8 Pro", "Android 14", "google_pixel_8_pro", "public", 1.1, 0.09, ("xnnpack_q8",)),
    ],
    "ios": [
        Phone("Apple iPhone 15", "iOS 17.4.1", "apple_iphone_15", "public", 0.8, 0.06, _APPLE),
        Phone("Apple iPhone 15", "iOS 18.0", "apple_iphone_15", "public", 0.76, 0.06, _APPLE),
    ],
}
_LLM = Model("llama", 7.4, 290, 310)
_MODELS = [
    Model("mv3", 4.9, 14, 28),
    Model("ic4", 58, 96, 118),
    Model("resnet50", 27, 61, 84),
    Model("edsr", 165, 22, 330),
    Model("mobilebert", 36, 74, 96),
    Model("w2l", 19, 48, 71),
    _LLM,
]
_RELATIVE_LATENCY = {"xnnpack_q8": 1.0, "qnn_q8": 0.24, "coreml_fp16": 0.3, "mps": 0.7}
_RELATIVE_LOAD_TIME = {"xnnpack_q8": 1.0, "qnn_q8": 3.2, "coreml_fp16": 6.5, "mps": 2.4}


def runs() -> Files:
    files: Files = {}
    for night in NIGHTS:
        android = nightly("executorch", night)
        content = under("ios", _run(replace(android, time=android.time + timedelta(hours=1)), "ios"))
        if night != stories.IOS_ONLY_NIGHT:
            content |= under("android", _run(android, "android"))
        files |= android.deliver(content)
    return files


def _run(run: Run, platform: str) -> Files:
    cases = [
        Case(model, backend, platform, phone)
        for model in _MODELS
        for phone in _PHONES[platform]
        for backend in phone.backends
        if (model.name, backend) not in stories.DISABLED
    ]
    # The phones of one pool share their plan entry, and the record of a job that failed.
    plan = _distinct([case.plan_entry for case in cases])
    records = _distinct([record for case in cases for record in _records(case, run)])
    files = run.run_json() | {"plan.json": text([json.dumps({"include": plan})])}
    files[f"{platform}-artifacts-{run.job_id(platform)}.json"] = (
        _as_uploaded(records, run) if platform == "android" else text([json.dumps(records)])
    )
    return files | _logs(cases, run) | _profiles(cases, run)


def _profiles(cases: list[Case], run: Run) -> Files:
    """Write the Inspector's table on the first night of the regression, and on the night before."""
    story = stories.PHONE_REGRESSION
    return {
        f"profiles/{case.phone.name}/{case.model.name}_{case.backend}.tsv": evidence.inspector_table(
            _measure(case, run)["avg_inference_latency(ms)"], lost=case.has(story, run.night)
        )
        for case in cases
        if case.has(story, run.night + 1) and not case.has(story, run.night - 1)
    }


def _distinct(records: list[Record]) -> list[Record]:
    return list({json.dumps(record): record for record in records}.values())


def _as_uploaded(records: list[Record], run: Run) -> bytes:
    upload = {
        "timestamp": int(run.time.timestamp()),
        "schema_version": "v3",
        "head_branch": f"refs/heads/{run.branch}",
        "head_sha": run.commit,
        "workflow_id": run.id,
        "run_attempt": 1,
        "job_id": run.job_id("upload"),
    }
    return gzipped(json_lines(upload | record for record in records))


def _logs(cases: list[Case], run: Run) -> Files:
    """Write the log of each job that fails tonight or tomorrow."""
    files: Files = {}
    for case in cases:
        for story, write in executorch_logs.WRITERS.items():
            if case.has(story, run.night) or case.has(story, run.night + 1):
                job = f"{case.model.name}_{case.backend}"
                if story is stories.EXPORT_FAILURE:
                    name = f"export_{job}"
                else:
                    name = f"device_{job}_{case.phone.pool}_{case.phone.variant}"
                lines = write(case.model.name, case.backend, case.has(story, run.night))
                files[f"logs/{name}.log"] = run.stamp([executorch_logs.LABEL, *lines], executorch_logs.SLOW)
    return files


def _records(case: Case, run: Run) -> list[Record]:
    phone = case.phone
    if case.has(stories.EXPORT_FAILURE, run.night):
        job = {"job_conclusion": "FAILURE", "failure_type": "GIT_JOB", "job_report": "{}"}
        pool = phone._replace(name=phone.pool, os=phone.os.split()[0])
        return [_record(case._replace(phone=pool), "FAILURE_REPORT", 0, job)]
    if case.has(stories.DEVICE_FAILURE, run.night):
        report = {"name": phone.name, "result": "FAILED", "is_private_instance": phone.variant == "private"}
        job = {"job_conclusion": "FAILED", "failure_type": "DEVICE_JOB", "job_report": json.dumps(report)}
        return [_record(case, "FAILURE_REPORT", 0, job)]
    job = {"job_conclusion": "SUCCESS", "benchmark_config": json.dumps(case.plan_entry)}
    return [_record(case, metric, value, job) for metric, value in _measure(case, run).items()]


def _measure(case: Case, run: Run) -> dict[str, float]:
    model, backend, platform, phone = case
    tonight = seeded(model.name, backend, phone.name, phone.os, run.night)
    affinity = seeded(model.name, backend).uniform(0.8, 1.25)
    latency = model.latency_ms * _RELATIVE_LATENCY[backend] * affinity * phone.slowness
    latency *= tonight.lognormvariate(0, phone.noise)
    if case.has(stories.PHONE_REGRESSION, run.night):
        latency *= stories.PHONE_REGRESSION.factor
    load = model.load_ms * _RELATIVE_LOAD_TIME[backend] * tonight.lognormvariate(0, phone.noise)
    memory = model.memory_mb * affinity * tonight.lognormvariate(0, 0.004)
    if case.has(stories.LOAD_FAILURE, run.night):
        return {"model_load_time(ms)": load / 10, "load_status": 20}

    values = {"avg_inference_latency(ms)": latency, "model_load_time(ms)": load}
    if model == _LLM:
        values["token_per_sec"] = 1000 / latency
    if platform == "ios":
        return values | {"peak_load_mem_usage(mb)": memory * 0.6, "peak_inference_mem_usage(mb)": memory}
    trimmed = latency * tonight.uniform(1 - phone.noise / 2, 1)
    return values | {"trimmean_inference_latency(ms)": trimmed, "ram_pss_usage(mb)": memory, "load_status": 0}


def _record(case: Case, metric: str, value: float, job: dict[str, str]) -> Record:
    extra_info = {"app_type": f"{case.platform.upper()}_APP", **job}
    return {
        "benchmark": {"name": "ExecuTorch", "mode": "inference", "extra_info": extra_info},
        "model": {"name": case.model.name, "type": "OSS model", "backend": case.backend},
        "metric": {"name": metric, "benchmark_values": [round(value, 3)], "target_value": 0},
        "runners": [{"name": case.phone.name, "type": case.phone.os}],
    }
