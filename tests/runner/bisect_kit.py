"""A real git repository of a small shell program, and the nights on which CI ran it. All is synthetic."""

import subprocess
from functools import cached_property

from command_kit import run
from helpers import START, write_run

# The program reports what the checkout's files say, and leaves a line in CALLS for each run.
PROGRAM = """
echo "$BENCHLENS_COMMIT" >> "$CALLS"
. ./state
echo "model,metric,value,unit,status" > "$BENCHLENS_OUTPUT/results.csv"
echo "toy,latency,$latency,ms,ok" >> "$BENCHLENS_OUTPUT/results.csv"
"""
BUILD = 'echo "$BENCHLENS_COMMIT" >> "$BUILDS"; ! grep -q unbuildable state'
COMMAND = ["--", "sh", "bench.sh"]


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch", "main")
        self.seconds = int(START.timestamp())

    def git(self, *words, given=None):
        done = subprocess.run(
            ["git", "-C", self.folder, *words], input=given, capture_output=True, check=True
        )
        return done.stdout.decode().strip()

    def add(self, changes, branch="main", parents=(), gap=3600):
        """Commit each (message, {path: text}) in one call of git, and return the hashes."""

        def data(text):
            return f"data {len(text.encode())}\n{text}\n"

        parents = parents or self.git("branch", "--list", branch, "--format=%(objectname)").split()
        stream = ""
        for number, (message, files) in enumerate(changes):
            self.seconds += gap
            stream += f"commit refs/heads/{branch}\ncommitter Test <t@example.com> {self.seconds} +0000\n"
            stream += data(message)
            if not number:
                stream += "".join(f"{'merge' if at else 'from'} {one}\n" for at, one in enumerate(parents))
            stream += "".join(f"M 644 inline {path}\n{data(text)}" for path, text in files.items())
        self.git("fast-import", "--quiet", given=stream.encode())
        return self.git("rev-list", "--first-parent", "--reverse", f"-{len(changes)}", branch).split()


class Story:
    """Some good nights, then `states` as commits 1, 2, ... and two bad nights from the last of them."""

    def __init__(self, root, states, program=PROGRAM, good="latency=100", good_nights=4):
        self.root, self.store, self.repository = root, root / "store", Repository(root / "repo")
        self.earlier = self.repository.add([("Start", {"bench.sh": program, "state": good})] * good_nights)
        changes = [one if isinstance(one, tuple) else ("Change", {"state": one}) for one in states]
        self.commits = [self.earlier[-1], *self.repository.add(changes)]

    def nights(self, good=None, bad=None):
        self.later = self.repository.add([("Later", {})])
        for commit in self.earlier:
            self.night(commit, good or latency(100))
        for commit in (self.commits[-1], *self.later):
            self.night(commit, bad or latency(130))
        self.ingest()
        return self

    def night(self, commit, files, **facts):
        time = self.repository.git("log", "-1", "--format=%cI", commit)
        facts = {"commit": commit, "commit_time": time, "time": time} | facts
        write_run(self.root / "nights" / commit, files, **facts)

    def ingest(self):
        assert run("ingest", self.root / "nights", "--store", self.store).code == 0

    def alert(self, *options):
        [alert] = run("alerts", "--store", self.store, "--all", "--format", "json", *options).json
        return alert

    @cached_property
    def alert_id(self):
        return self.alert()["id"]

    def arguments(self, *options):
        where = ["--store", self.store, "--git-repo", self.repository.folder]
        return ["bisect", self.alert_id, *where, "--work-dir", self.root / "work", *options]

    def bisect(self, *options):
        return run(*self.arguments("--format", "json", *options))

    def lines(self, name):
        return (self.root / name).read_text().split() if (self.root / name).exists() else []


def latency(value):
    return {"results.csv": f"model,metric,value,unit\ntoy,latency,{value},ms\n"}


def levels(*stretches):
    return [f"latency={level}" for level, commits in stretches for _ in range(commits)]
