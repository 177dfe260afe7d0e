"""Write literal files, read them, and look at the rows. All inputs of these tests are synthetic."""

import io
import json
import tarfile
import zipfile

import pyarrow as pa

from benchlens.readers import Options, Reading, RunFacts, read, scan

PERFORMANCE = "inductor_torchbench_amp_training_cuda_performance.csv"
ACCURACY = "inductor_torchbench_amp_training_cuda_accuracy.csv"
ONE_MODEL = "dev,name,batch_size,speedup\ncuda,resnet50,32,1.5\n"


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def tarred(files, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def read_path(path, *, series=None, each_folder=False, **facts):
    options = Options(RunFacts(**facts), series or {}, each_folder)
    readings = [read(location, options) for location in scan(path, options)]
    return Reading(
        pa.concat_tables(reading.rows for reading in readings),
        [note for reading in readings for note in reading.files],
        [log for reading in readings for log in reading.logs],
        [sentence for reading in readings for sentence in reading.assumptions],
        any(reading.time_assumed for reading in readings),
    )


def load(folder, files, **options):
    return read_path(write(folder, files), **options)


def cells(reading, *columns):
    return list(zip(*(reading.rows[column].to_pylist() for column in columns), strict=True))


def values(reading):
    return dict(cells(reading, "metric", "value"))


def skipped(reading):
    return [(note.line, note.reason) for note in reading.files if note.outcome in ("skipped", "unreadable")]


def outcomes(reading):
    return {note.name: note.outcome for note in reading.files}


def v3(
    metric="avg_inference_latency(ms)", numbers=(3.0,), runner=("Galaxy S22", "Android 13"), extra=None, **top
):
    return {
        "benchmark": {"name": "ExecuTorch", "mode": "inference", "extra_info": extra or {}},
        "model": {"name": "mv3", "type": "OSS model", "backend": "xnnpack_q8"},
        "metric": {"name": metric, "benchmark_values": numbers},
        "runners": [{"name": runner[0], "type": runner[1]}],
        **top,
    }
