"""Time the log reader on a synthetic CI log: python tools/benchmark_logs.py [--megabytes 100]"""

import argparse
import os
import random
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchlens.logs import Log, analyse
from benchlens.logs.markers import Kind
from benchlens.logs.rules import built_in_rules

T = TypeVar("T")

MODELS_PER_INVOCATION = 60
FAILURE_RATE = 0.1
SLICE_BYTES = 2_000_000
MANY_LOGS, MANY_LOGS_BYTES = 16, 25_000_000
PAGE_LINES = 200
ERRORS = [
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {n}.00 MiB.",
    "torch._inductor.exc.InductorError: LoweringException: AssertionError: index {n}",
    "torch._dynamo.exc.Unsupported: Data-dependent branching",
    "RuntimeError: CUDA error: an illegal memory access was encountered",
    "KeyError: 'layer_{n}'",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    size = parser.parse_args().megabytes * 10**6
    # A child's peak counts this process's size at its start, so this comes first.
    one, many = (peak_of_command(synthetic_log(MANY_LOGS_BYTES), count) for count in (1, MANY_LOGS))
    data = synthetic_log(size)
    analyse(Log(data[:SLICE_BYTES]))  # loads the patterns and Arrow's kernels

    analysis, seconds = timed(lambda: analyse(Log(data)))
    speed = len(data) / 1e6 / seconds
    _, loop_seconds = timed(lambda: per_line_loop(data[:SLICE_BYTES]))
    loop_speed = min(len(data), SLICE_BYTES) / 1e6 / loop_seconds
    log, open_seconds = timed(lambda: Log(data))
    firsts = range(1, log.line_count, log.line_count // 20)
    page_seconds = max(timed(lambda at=at: log.window(at, at + PAGE_LINES))[1] for at in firsts)  # type: ignore[misc]
    log.search("warm-up")
    _, search_seconds = timed(lambda: log.search(r"out of \w+", regex=True))

    planted = data.count(b"fail_to_run\n")
    print(f"synthetic log       {len(data) / 1e6:.0f} MB, {log.line_count:,} lines")
    print(
        f"found               {len(analysis.sections):,} sections, {len(analysis.failures)}/{planted} failed"
    )
    print(f"split and classify  {speed:.0f} MB/s (target 50 or more)")
    print(f"per-line re loop    {loop_speed:.2f} MB/s on a slice: {speed / loop_speed:.0f}× (target 40×)")
    print(f"peak memory         {peak_megabytes():.0f} MB, the log's bytes included (target under 1000)")
    print(f"paging              {open_seconds:.3f} s to open, {page_seconds:.3f} s a page (target under 0.5)")
    print(f"regex search        {search_seconds:.2f} s once the log is cleaned")
    print(
        f"`logs` on a folder  {one:.0f} MB for one log of 25 MB, {many:.0f} MB for {MANY_LOGS} (target: flat)"
    )


def peak_of_command(log: bytes, count: int) -> float:
    """Return the peak memory in MB of a process that reads a folder of `count` such logs."""
    with TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}.log").write_bytes(log)
        program = Path(sys.executable).with_name("benchlens")
        with subprocess.Popen([program, "logs", folder], stdout=subprocess.DEVNULL) as child:
            return megabytes(os.wait4(child.pid, 0)[2].ru_maxrss)


def per_line_loop(data: bytes) -> int:
    """The plain way: try the same markers, look-alikes and causes on each line, until one matches."""
    rules = built_in_rules()
    patterns = [f"^(?:{kind})" for kind in Kind]
    patterns += [entry.regex for entry in rules.harmless] + [rule.regex for rule in rules.causes]
    compiled = [re.compile(pattern) for pattern in patterns]
    timestamp = re.compile(r"^\S+Z ")
    lines = (timestamp.sub("", line) for line in data.decode(errors="replace").split("\n"))
    return sum(any(pattern.search(line) for pattern in compiled) for line in lines)


def synthetic_log(size: int) -> bytes:
    rng = random.Random(0)
    data = bytearray()
    for index in count():
        stamp = f"2026-01-05T03:{index % 60:02}:17.{rng.randrange(10**7):07}Z "
        data += "".join(f"{stamp}{line}\n" for line in model_lines(index, rng)).encode()
        if len(data) >= size:
            break
    return bytes(data)


def model_lines(index: int, rng: random.Random) -> Iterator[str]:
    if index % MODELS_PER_INVOCATION == 0:
        yield from invocation_lines(index)
    yield from ("", "loading model: 0it [00:00, ?it/s]", "loading model: 0it [00:04, ?it/s]")
    yield f"cuda train model_{index % MODELS_PER_INVOCATION:<28} "
    for _ in range(rng.randrange(12)):
        yield "W0105 03:10:17.120000 4711 torch/_inductor/utils.py:1250] [0/0] DeviceCopy in input program"
        yield f"AUTOTUNE mm({rng.randrange(4096)}x768, 768x3072)"
        for choice in range(10):
            yield f"  triton_mm_{choice} {rng.random():.4f} ms 97.1% BLOCK_K=32, BLOCK_M=64, num_warps=4"
    if rng.random() < FAILURE_RATE:
        yield from ("ERROR:common:", "Traceback (most recent call last):")
        for depth in range(30):
            yield f'  File "/opt/site-packages/torch/nn/modules/module.py", line {1500 + depth}, in _call'
            yield "    return forward_call(*args, **kwargs)"
        yield from (rng.choice(ERRORS).format(n=rng.randrange(999)), "fail_to_run")
    else:
        for done in range(0, 31, 3):
            yield f"running benchmark: {done * 100 // 30:3}%|███   | {done}/30 [00:01<00:02, 14.20it/s]"
        yield f"{1 + rng.random():.3f}x"
    yield f"TIMING: entire_frame_compile:{rng.random() * 60:.5f} backend_compile:{rng.random() * 30:.5f}"


def invocation_lines(index: int) -> Iterator[str]:
    """Set-up chatter, which is most of a real job's log, and a launch command."""
    yield from ("##[group]Run ./benchmark.sh", "\x1b[36;1m./benchmark.sh --shard 1\x1b[0m", "##[endgroup]")
    for number in range(3000):
        yield f"  inflating: build/lib/python/torch/include/ATen/ops/operator_{number}_native.h"
    for number in range(200):
        yield f"+ [[ inductor_torchbench_perf == *variant_{number}* ]]"
    yield f"+ python benchmarks/dynamo/torchbench.py --performance --training --amp --output run_{index}.csv"


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def peak_megabytes() -> float:
    return megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def megabytes(peak: int) -> float:
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


if __name__ == "__main__":
    main()
