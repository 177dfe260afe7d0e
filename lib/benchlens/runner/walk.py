"""Lay the search over git's history: along first parents, and into a branch whose merge is to blame."""

from dataclasses import dataclass

from benchlens.history import GitRepository
from benchlens.runner.measuring import Measurer
from benchlens.runner.record import Candidate, FoundStep
from benchlens.runner.search import search
from benchlens.runner.suspects import pull_request_of
from benchlens.runner.terms import Blank, Certainty, NoUsableEndError, RunRequest


@dataclass(frozen=True)
class HistoryWalk:
    git: GitRepository
    measurer: Measurer
    repository: str | None  # its web address

    def steps(self, good: str, bad: str) -> list[FoundStep]:
        line = [good, *self.git.between(good, bad, first_parent=True)]

        def measure(request: RunRequest) -> float | Blank:
            return self.measurer.measure(line[request.position], request)

        steps = []
        for step in search(self.measurer.likelihood, len(line) - 1, measure):
            before, after = (line[position] for position in step.bracket)
            if step.is_one_commit:
                steps += self._within_merge(before, after) or [
                    self._step(before, after, step.certainty, [after])
                ]
            else:
                steps.append(self._range(before, after, step.certainty))
        return steps

    def _within_merge(self, parent: str, commit: str) -> list[FoundStep]:
        """Return nothing if it is no merge, or if its branches do not show the change on their own."""
        for tip in self._parents(commit)[1:]:
            branch = self.git.between(parent, tip, first_parent=True)
            if not branch or not (fork := self._parents(branch[0])):
                continue
            try:
                steps = self.steps(fork[0], tip)
            except NoUsableEndError:
                return [self._range(parent, commit, Certainty.UNMEASURABLE)]
            if unsure := [step.certainty for step in steps if step.certainty != Certainty.CHECKED]:
                return [self._range(parent, commit, unsure[0])]
            if steps:
                return steps
        return []

    def _parents(self, commit: str) -> list[str]:
        return self.git.described([commit])[0].parents

    def _range(self, good: str, bad: str, certainty: Certainty) -> FoundStep:
        return self._step(good, bad, certainty, self.git.between(good, bad))

    def _step(self, good: str, bad: str, certainty: Certainty, commits: list[str]) -> FoundStep:
        candidates = [
            Candidate(
                commit=one.hash,
                title=one.title,
                author=one.author,
                pull_request=pull_request_of(one, self.repository),
            )
            for one in self.git.described(commits)
        ]
        return FoundStep(good=good, bad=bad, certainty=certainty, candidates=candidates)
