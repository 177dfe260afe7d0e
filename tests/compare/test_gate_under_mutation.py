"""Whatever ordinarily happens to the files on their way, a large regression never passes the gate."""

import json
import random
import shutil

import pytest

from command_kit import run
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, performance_csv, phone, write_run

MODELS = ["alpha", "beta", "gamma", "delta"]


def harness_files(slow, commit):
    speedups = {model: 1 if model == slow else 2 for model in MODELS}
    return {
        PERFORMANCE: performance_csv(**speedups),
        PERFORMANCE.replace("amp", "float32"): performance_csv(**dict.fromkeys(MODELS, 2)),
        ACCURACY: accuracy_csv(**dict.fromkeys(MODELS, "pass")),
    }


def table_files(slow, commit):
    lines = [f"{commit},{model},latency(ms),{20 if model == slow else 10}" for model in MODELS]
    return {
        "results.csv": "\n".join(["commit,model,metric,value", *lines, ""]),
        "other.csv": f"commit,model,metric,value\n{commit},omega,latency(ms),10\n",
    }


def phone_files(slow, commit):
    latencies = {model: {"avg_inference_latency(ms)": 20 if model == slow else 10} for model in MODELS}
    return {
        "results.json": json.dumps(
            [record for model in MODELS for record in phone(model, **latencies[model])]
        ),
        "other.json": json.dumps(phone("omega")),
    }


def move(file, chance):
    (folder := file.parent / chance.choice(["out", "test/test-reports", "2026-01-05", "shard 2"])).mkdir(
        parents=True, exist_ok=True
    )
    file.rename(folder / file.name)


def rename(file, chance):
    stem = chance.choice(
        [f"{file.stem} (1)", f"{file.stem}_final", f"new_{file.stem}", "output", file.stem.upper()]
    )
    file.rename(file.with_stem(stem))


def duplicate(file, chance):
    (
        copy := file.parent / chance.choice([f"{file.stem} - Copy{file.suffix}", f"backup/{file.name}"])
    ).parent.mkdir(exist_ok=True)
    shutil.copy(file, copy)


def reencode(file, chance):
    text = file.read_bytes().decode("latin-1").replace("\n", chance.choice(["\n", "\r\n"]))
    file.write_bytes(text.encode(chance.choice(["utf-16", "utf-8-sig", "cp1252"]), errors="replace"))


def shard(file, chance):
    if file.suffix == ".json":
        records = json.loads(file.read_bytes())
        halves = [json.dumps(records[number::2]) for number in range(2)]
    else:
        header, *lines = file.read_text().splitlines(keepends=True)
        halves = [header + "".join(lines[number::2]) for number in range(2)]
    pattern = chance.choice(["shard{number}/{stem}{suffix}", "{stem}_{number}{suffix}"])
    file.unlink()
    names = [pattern.format(number=number, stem=file.stem, suffix=file.suffix) for number in (1, 2)]
    write_run(file.parent, dict(zip(names, halves, strict=True)))


def pack(file, chance):
    form = chance.choice(["zip", "gztar", "tar"])
    shutil.make_archive(str(file.parent / f"packed-{file.stem}"), form, file.parent, file.name)
    file.unlink()


def add_unrelated(file, chance):
    files = {
        "README.md": "Results",
        "machines.csv": "host,cores\na,8\n",
        "env.json": "{}",
        "cut.json": '[{"a',
    }
    name = chance.choice(list(files))
    write_run(file.parent, {name: files[name]})


MUTATIONS = [move, rename, duplicate, reencode, shard, pack, add_unrelated]


@pytest.mark.parametrize("seed", range(30))
def test_a_large_regression_never_passes_the_gate(tmp_path, seed):
    chance = random.Random(seed)
    producer = chance.choice([harness_files, table_files, phone_files])
    sides = [
        write_run(tmp_path / "old", producer(None, "c0")),
        write_run(tmp_path / "new", producer(chance.choice(MODELS), "c1")),
    ]
    done = []
    for side in chance.choice([sides[:1], sides[1:], sides]):
        files = sorted(side.iterdir())
        for file in chance.sample(files, chance.randint(1, len(files))):
            mutation = chance.choice(MUTATIONS)
            mutation(file, chance)
            done.append((side.name, file.name, mutation.__name__))
    result = run("compare", *sides, "--check")
    assert result.code != 0, (done, result.out)
    assert "Traceback" not in result.err
