"""Time ingesting: python tools/benchmark_ingest.py [FOLDER] [--nights 365]

FOLDER holds Inductor runs as loose CSV files. On a busy machine, go by CPU time.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import benchlens

SAMPLE = Path(__file__).resolve().parents[1] / "sample_data"
CONFIGS, MODELS = 50, 250  # with eight rows for each, a night has 100,000 rows
HEADER = "dev,name,batch_size,speedup,abs_latency,compilation_latency,compression_ratio"
HEADER += ",eager_peak_mem,dynamo_peak_mem"


class Seconds(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"

    def against(self, other: "Seconds") -> str:
        return f"{self.wall / other.wall:.2f}× ({self.cpu / other.cpu:.2f}× the CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--nights", type=int, default=365, help="the size of the full store; 0 leaves it out")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many counts")
    given = parser.parse_args()

    print(f"sample                 {best([ingest_anew(SAMPLE) for _ in range(given.repeats)])}")
    if given.folder:
        print(f"ingest                 {best([ingest_anew(given.folder) for _ in range(given.repeats)])}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"peak memory            {peak:.0f} MB; target 1,024 MB")
    if given.nights:
        empty, full = one_more_night(given.nights, 3 * given.repeats)
        print(f"a night, empty store   {empty}, synthetic, {CONFIGS * MODELS * 8:,} rows")
        print(f"a night, {given.nights} stored    {full}: {full.against(empty)}; target 1.2×")


def timed(work: Callable[[], object]) -> Seconds:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Seconds(time.perf_counter() - wall, time.process_time() - cpu)


def best(times: list[Seconds]) -> Seconds:
    return Seconds(*map(min, zip(*times, strict=True)))


def ingest_anew(folder: Path, **facts: object) -> Seconds:
    with TemporaryDirectory() as store:
        return timed(lambda: benchlens.connect(store).ingest(folder, **facts))  # type: ignore[arg-type]


def one_more_night(nights: int, repeats: int) -> tuple[Seconds, Seconds]:
    """Return the time that a night takes in an empty store, and in one that has `nights` like it."""
    with TemporaryDirectory() as store, TemporaryDirectory() as folder:
        night = write_night(Path(folder))

        def add(number: int) -> None:
            benchlens.connect(store).ingest(night, **facts_of(number))  # type: ignore[arg-type]

        for number in range(nights):
            add(number)
        rounds = [
            (ingest_anew(night, **facts_of(number)), timed(partial(add, number)))
            for number in range(nights, nights + repeats)
        ]
    return best([empty for empty, _ in rounds]), best([full for _, full in rounds])


def facts_of(night: int) -> dict[str, object]:
    return {"commit": f"c{night}", "time": datetime(2025, 1, 1, tzinfo=UTC) + timedelta(night)}


def write_night(folder: Path) -> Path:
    random = np.random.default_rng(0)
    for config in range(CONFIGS):
        stem = f"backend{config}_torchbench_amp_training_cuda"
        numbers = (",".join(f"{value:.6f}" for value in row) for row in random.uniform(1, 9, (MODELS, 6)))
        lines = [f"cuda,model{model},8,{row}\n" for model, row in enumerate(numbers)]
        (folder / f"{stem}_performance.csv").write_text(f"{HEADER}\n{''.join(lines)}")
        lines = [f"cuda,model{model},8,pass\n" for model in range(MODELS)]
        (folder / f"{stem}_accuracy.csv").write_text(f"dev,name,batch_size,accuracy\n{''.join(lines)}")
    return folder


if __name__ == "__main__":
    main()
