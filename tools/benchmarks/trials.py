"""One trial of a process, and the inputs that trials share.

Benchlens runs only in child processes, on this checkout's lib/. This process imports nothing large, because
Linux counts a parent's size into its child's peak.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "sample_data"
BENCHLENS = [sys.executable, "-c", "from benchlens.cli.main import main; main()"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("BENCHLENS_")}
ENVIRONMENT["PYTHONPATH"] = str(ROOT / "lib")

_TIMED_CALL = """import sys, time, benchlens.project_view
wall, cpu = time.perf_counter(), time.process_time()
benchlens.connect(sys.argv[1]).{}
print(time.perf_counter() - wall, time.process_time() - cpu)"""

Word = str | Path


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Machine(ExitStack):
    """Runs processes in a scratch folder. Inputs are made on first use, and stay in `keep`."""

    def __init__(self, keep: Path, nights: Path | None) -> None:
        super().__init__()
        self._keep, self.folders = keep, {"sample": SAMPLE} | ({"real": nights} if nights else {})
        self.scratch = Path(self.enter_context(TemporaryDirectory()))

    def run(self, *command: Word) -> Cost:
        return self._run(*command)[0]

    def benchlens(self, *words: Word) -> Cost:
        return self.run(*BENCHLENS, *words)

    def python(self, code: str, *words: Word) -> Cost:
        return self.run(sys.executable, "-c", code, *words)

    def call(self, method: str, store: Path) -> Cost:
        """Time opening a store and one call, with the imports done and no cache filled."""
        whole, printed = self._run(sys.executable, "-c", _TIMED_CALL.format(method), store)
        seconds, cpu_seconds = map(float, printed.split()[-2:])
        return Cost(seconds, cpu_seconds, whole.megabytes)

    def input(self, name: str) -> Path:
        """Return the sample, the real nights, or what the function of this name in inputs.py writes."""
        maker = Path(__file__).with_name("inputs.py")
        return self.folders.get(name) or self._kept(name, sys.executable, maker, name)

    def store(self, name: str) -> Path:
        """The small stores are made by each version of the code. The quarter and the year take too long."""
        if name not in self.folders:
            return self.input(name)
        edition = sha256(self._code + bytes(self.folders[name]) * (name == "real")).hexdigest()[:12]
        return self._kept(f"{name}-{edition}", *BENCHLENS, "ingest", self.folders[name], "--store")

    def new_store(self, like: str = "") -> Path:
        """Return an empty store or a copy. Run files never change, so a copy shares them."""
        folder = Path(mkdtemp(dir=self.scratch))
        if like:
            source = self.store(like)
            shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.parquet"))
            for file in source.glob("runs/*.parquet"):
                (folder / "runs" / file.name).symlink_to(file)
        return folder

    @cached_property
    def _code(self) -> bytes:
        sources = [SAMPLE / "README.md", *ROOT.glob("lib/**/*.py"), *ROOT.glob("lib/**/*.toml")]
        return sha256(b"".join(file.read_bytes() for file in sorted(sources))).digest()

    def _kept(self, name: str, *command: Word) -> Path:
        """The command fills the folder that is added to it."""
        if not (folder := self._keep / name).exists():
            print(f"Making {folder}", file=sys.stderr)
            self._keep.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self._keep) as partial:
                (made := Path(partial, name)).mkdir()
                self.run(*command, made)
                made.rename(folder)
        return folder

    def _run(self, *command: Word) -> tuple[Cost, str]:
        with TemporaryFile() as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.scratch, env=ENVIRONMENT, stdout=output, stderr=output
            )
            cost = cost_of(process, start)
            output.seek(0)
            printed = output.read()[-2000:].decode(errors="replace")
        if process.returncode:  # a failure is quick, and must not pass for a gain
            raise SystemExit(f"{command} failed:\n{printed}")
        return cost, printed


def cost_of(process: "subprocess.Popen[bytes]", start: float) -> Cost:
    """Wait for a process to end."""
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
