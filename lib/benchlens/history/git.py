"""What local git repositories say of commits: times, titles, ancestors and changes. Also their worktrees."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchlens.errors import BenchlensError
from benchlens.store import Run
from benchlens.table import COMMIT_HASH

_MOST_ANCESTORS = 20_000
# The user's own git settings must not change what is printed, and their hooks must not run.
_PLAIN = ["-c", "log.showSignature=false", "-c", "core.quotePath=false", "-c", f"core.hooksPath={os.devnull}"]
_ALL_PATHS = ["--no-renames", "--no-relative", "--ignore-submodules=none"]
# A partial clone would ask its remote for each unknown commit. The second is for a git that lacks the first.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_SIGNATURE = {"NAME": "Benchlens", "EMAIL": "", "DATE": "2000-01-01T00:00:00Z"}
_NOBODY = {f"GIT_{who}_{key}": _SIGNATURE[key] for who in ("AUTHOR", "COMMITTER") for key in _SIGNATURE}
# A hook or an alias exports these for its own repository, and they overrule the folder that git is run in.
# `git rev-parse --local-env-vars` lists most. Those for settings stay, as CI passes credentials in them.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_((COMMON_)?DIR|\w*WORK_TREE|\w*OBJECT_DIRECTOR\w+|(INDEX|GRAFT|SHALLOW)_FILE|\w*REPLACE_\w+"
    r"|CONFIG|NAMESPACE|\w*PREFIX|QUARANTINE_PATH)"
)


def environment_without_repository() -> dict[str, str]:
    """Return the environment in which git acts on the folder that it is run in, and on no other."""
    return {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}


class GitCommit(NamedTuple):
    hash: str
    parents: list[str]
    seconds: int  # of its time
    author: str
    title: str
    body: str
    paths: list[str]  # none for a merge, whose changes are those of the commits that it brings in


class GitRepository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        self._ties: dict[str, int] = {}
        self._objects = self.folder / self._lines("rev-parse", "--git-path", "objects")[0]

    def version(self) -> int:
        """Return a number that changes when the clone gains commits. It starts no process."""
        with suppress(OSError), os.scandir(self._objects) as folders:
            return max((folder.stat().st_mtime_ns for folder in folders), default=0)
        return 0

    def times_and_titles(self, names: Iterable[str]) -> dict[str, dict[str, object]]:
        """Return those two facts of a run, for each of these hashes that git knows."""
        full = self.full_names(sorted(filter(COMMIT_HASH.fullmatch, names)))
        own = self.described(list(full.values()), with_paths=False)
        parents = self.described([parent for one in own for parent in one.parents[:1]], with_paths=False)
        seconds_of = {one.hash: one.seconds for one in parents}
        facts: dict[str, dict[str, object]] = {}
        for name, its_parents, seconds, _, title, *_ in own:
            tied = its_parents and seconds_of[its_parents[0]] == seconds
            place = timedelta(microseconds=self._place_in_second(name, seconds) if tied else 0)
            facts[name] = {"commit_time": datetime.fromtimestamp(seconds, UTC) + place, "title": title}
        return {name: facts[commit] for name, commit in full.items()}

    def commit_named(self, name: str) -> str | None:
        """Return the hash that a name such as HEAD or a tag stands for."""
        return None if "\n" in name else self.full_names([name]).get(name)

    def ancestors(self, commit: str, among: Sequence[str]) -> list[str]:
        """Return those of `among` that `commit` descends from, nearest first."""
        start = self.commit_named(commit)
        if start is None:
            return []
        hashes = list(filter(COMMIT_HASH.fullmatch, among))
        short = {full: name for name, full in self.full_names(hashes).items()}
        lineage = self._lines("rev-list", "--date-order", f"--max-count={_MOST_ANCESTORS}", start)
        return [short[name] for name in lineage[1:] if name in short]

    def commit_of_working_tree(self, without: Path) -> str:
        """Return HEAD, or a commit on top of it with the uncommitted changes and the untracked files.

        No file, index or ref changes, and the same changes give the same hash.
        """
        [head, tree, index] = self._lines("rev-parse", "HEAD", "HEAD^{tree}", "--git-path", "index")
        if self._lines("rev-parse", "--is-inside-work-tree") != ["true"]:
            return head
        with TemporaryDirectory(prefix="benchlens-") as folder:
            git = partial(self._git, variables={"GIT_INDEX_FILE": f"{folder}/index", **_NOBODY})
            with suppress(FileNotFoundError):  # with its times, only the files that changed are read
                shutil.copy2(self.folder / index, folder)
            git("add", "--all")
            if without.is_relative_to(self._lines("rev-parse", "--show-toplevel")[0]):
                git("reset", "--quiet", "--", f":(literal){without}")
            if left := git("diff", "--name-only", "--no-relative", "--ignore-submodules=untracked").strip():
                raise BenchlensError(f"Commit the changes in the submodule {left.splitlines()[0]} first.")
            own = git("write-tree").strip()
            if own == tree:
                return head
            return git("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted changes", own).strip()

    def tracked_state(self) -> str:
        """Return a text that changes with HEAD and with any edit of a tracked file."""
        return self._git("rev-parse", "HEAD") + self._git("diff-index", "--patch", "HEAD", "--")

    # The methods below take full hashes, as `commit_named` returns them.

    def between(self, good: str, bad: str, *, first_parent: bool = False) -> list[str]:
        """Return the commits that `bad` has and `good` has not, oldest first."""
        only = ["--first-parent"] if first_parent else []
        return self._lines("rev-list", "--topo-order", "--reverse", *only, f"{good}..{bad}", "--")

    def line_of_descent(self, good: str, bad: str) -> list[str]:
        """Return `good` to `bad`, each a parent of the next: its first, if that descends from `good`."""
        rows = map(str.split, self._lines("rev-list", "--ancestry-path", "--parents", f"{good}..{bad}", "--"))
        parents, line = {commit: own for commit, *own in rows}, [bad]
        while line[-1] in parents:
            line.append(next(one for one in parents[line[-1]] if one in parents or one == good))
        return line[::-1]

    def is_shallow(self) -> bool:
        return self._lines("rev-parse", "--is-shallow-repository") == ["true"]

    def is_cut_between(self, good: str, bad: str) -> bool:
        """Whether the range reaches the edge of a shallow clone, where commits seem to have no parents."""
        return bool(self._lines("rev-list", "--max-parents=0", f"{good}..{bad}", "--")) and self.is_shallow()

    def described(self, commits: Sequence[str], *, with_paths: bool = True) -> list[GitCommit]:
        # No field can hold a NUL, and each commit opens with one.
        form = "--format=%x00%H%x00%P%x00%ct%x00%aN%x00%s%x00%b%x00"
        options = ["--no-walk=unsorted", "--stdin", form] + ["--name-only", *_ALL_PATHS] * with_paths
        fields = self._git("log", *options, given=commits).split("\0")[1:] if commits else []
        records = (fields[start : start + 7] for start in range(0, len(fields), 7))
        return [
            GitCommit(name, parents.split(), int(time), author, title, body, re.findall(".+", paths))
            for name, parents, time, author, title, body, paths in records
        ]

    def changing_lines_with(self, word: str, good: str, bad: str) -> set[str]:
        """Return the commits that add or remove a line with this word. Its punctuation may differ."""
        pattern = f"-G(^|[^[:alnum:]]){re.sub(r'[^A-Za-z0-9_]', '.', word)}([^[:alnum:]]|$)"
        options = ["--format=%H", "--no-patch", "--no-textconv", *_ALL_PATHS, pattern]
        return set(self._lines("log", *options, f"{good}..{bad}", "--"))

    def add_worktree(self, folder: Path, commit: str) -> None:
        self._git("worktree", "add", "--force", "--force", "--detach", str(folder), commit)

    def remove_worktrees(self, under: Path) -> None:
        for line in self._lines("worktree", "list", "--porcelain"):
            kind, _, folder = line.partition(" ")
            if kind == "worktree" and Path(folder).is_relative_to(under):
                self._git("worktree", "remove", "--force", "--force", folder)

    def _place_in_second(self, commit: str, seconds: int) -> int:
        """Count the ancestors with the same time. A stack of commits lands at once, yet has an order."""
        if commit not in self._ties:
            self._ties[commit] = int(self._git("rev-list", "--count", f"--max-age={seconds}", commit)) - 1
        return self._ties[commit]

    def full_names(self, names: Sequence[str]) -> dict[str, str]:
        asked = [f"{name}^{{commit}}" for name in names]
        answers = self._git("cat-file", "--batch-check", given=asked, variables=_NO_FETCH).split("\n")[:-1]
        found = zip(names, (answer.split() for answer in answers), strict=True)
        return {name: words[0] for name, words in found if words[-2] == "commit"}

    def _lines(self, *arguments: str, given: Sequence[str] = ()) -> list[str]:
        return self._git(*arguments, given=given).split("\n")[:-1]

    def _git(
        self, *arguments: str, given: Sequence[str] = (), variables: Mapping[str, str] | None = None
    ) -> str:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *_PLAIN, *arguments],
                input="".join(f"{line}\n" for line in given).encode(errors="replace"),
                env={**environment_without_repository(), **(variables or {})},
                capture_output=True,
                check=True,
            )
        except FileNotFoundError:
            raise BenchlensError("--git-repo needs git, which is not installed.") from None
        except subprocess.CalledProcessError as error:
            said = error.stderr.decode(errors="replace").strip()
            raise BenchlensError(f"git cannot read {self.folder}: {said}") from None
        return done.stdout.decode(errors="replace")


class GitRepositories:
    """The repository of each project: its own, or else the one for all."""

    def __init__(self, shared: Path | None, by_project: Mapping[str, Path]) -> None:
        self._shared = GitRepository(shared) if shared else None
        self._own = {project: GitRepository(folder) for project, folder in by_project.items()}
        self._all = [one for one in (self._shared, *self._own.values()) if one]

    def version(self) -> str:
        return "".join(f"+{repository.version()}" for repository in self._all)

    def of(self, project: str) -> GitRepository | None:
        return self._own.get(project, self._shared)

    def dated(self, runs: Sequence[Run]) -> list[Run]:
        """Return the runs, in the same order, with the times and titles from their projects' repositories."""
        commits = {run.commit for run in runs}
        facts = {git: git.times_and_titles(commits) for git in self._all}
        found = (facts[git].get(run.commit) if (git := self.of(run.project)) else None for run in runs)
        return [run.model_copy(update=own) if own else run for run, own in zip(runs, found, strict=True)]
