"""Choose one root cause among clues, and describe it at the line that gives the reason.

Where no rule knows that line, words of trouble lead to it. Healthy runs print such words too, so they count
only beside a failure, or at the very end of a log.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from benchlens.logs.clues import PREFIX, PROGRESS, WARNING, Clue
from benchlens.logs.records import Failure, Section
from benchlens.logs.rules import NO_RULE, Rank, built_in_rules
from benchlens.logs.text import Log, matches, shorten
from benchlens.table import Stage

_DETAIL_REACH = 60
_DUMP_REACH = 5000  # a compiler may print its whole module between its error and the exception
_GAP_IN_BURST = 6  # lines
_PREFIX = re.compile(PREFIX)
_RUNTIME_PREFIX = re.compile(r"^.{0,120}?(?:\.(?:cpp|mm|h):\d+\]|ExecuTorch\]? ?:) ")
_CAUSED_BY = re.compile(r"\s*caused by: +\S", re.IGNORECASE)
_VARIABLE = re.compile(
    r"""
      [^\s'"(]*/[^\s'",)]*                   # paths and links
    | \b0x:?[0-9a-f]{3,}\b                   # addresses, but not two-digit error codes
    | \b(?=[a-z-]*\d)[0-9a-z-]{16,}\b        # request ids and cache keys
    | \b(?=[a-f]*\d)[0-9a-f]{7,}\b           # hashes
    | (?<!0x)(?<!0x:)(?<!\d)-?\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:\ ?(?:[kmgt]i?b|bytes)\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST = re.compile(r"#(?:, ?#)*,?")
# The rest of these messages is the state of one machine or model, not the fault.
_STATE = re.compile(r"(?<=out of memory)\..*|(?<=Accuracy failed).*")

_WORDS = (
    r"fail(?:s|ed|ure)?|error|exception|fatal|fault|abort(?:ed|ing)?|crash(?:ed)?|killed|died|hang|timed out"
    r"|cannot|can't|could not|couldn't|unable to|denied|refused|no such|no solution|missing"
    r"|not (?:found|supported|implemented|defined|permitted|allowed|available|installed|recognized|declared)"
    r"|un(?:supported|defined|resolved|recognized|handled|usable|satisfiable)|does not (?:exist|match)"
    r"|invalid|illegal|incorrect|incompatible|insufficient|mismatch|corrupt(?:ed)?"
    r"|overflowed|exceed(?:s|ed)|too (?:large|small|many|old)|out of (?:\w+ ){0,2}(?:memory|range|bounds)"
)
# Not inside a path, a flag or a dotted name.
_TROUBLE = rf"(?i:(?:^|[^\w/.-])(?:{_WORDS})(?:$|[^\w/.-]|\.(?:\s|\.|$)))|❌|REGRESS(?:ED|ION)"
_HINT = (
    rf"{_TROUBLE}|(?i:fail|error|exception|mismatch|notfound|unsuccess|assert|traceback|required|regressed)"
)
# Counts of nothing, measured errors, CMake's probes, and code that a compiler or traceback quotes.
_NO_TROUBLE = (
    r"(?i:(?:^|[^\w.])(?:0|no|without) (?:\w+ )?(?:error|fail|regress)"
    r"|(?:error|fail)\w*\W{1,4}(?:\d+\.\d|0\b|none\b))"
    r'|(?i:\b(?:skipping|ignoring|ignored)\b)|^W: |^-- |^\s*>? *\d+ +\| |^\s*File "|\bnote: |[;{]\s*$'
    r"|[Tt]he above exception|(?i:error rate|(?:error|fail)\w* \w+: 0$)"
)
_RESULT = (
    r"(?i:\b(?:succe(?:ss|ssful|ssfully|eded)|(?:\d+|tests) passed)\b|\d ?[mµu]s(?:/| per | ?±| \+-)"
    r"|\d (?:img|\w{4,})/s(?:$|[ ,.])"  # but not the rate that ends a progress bar
    rf"|\b(?:latency|throughput|speedup|median|inference time)\b\D{{0,12}}\d)|{PROGRESS}"
)
# The other words are weaker: a script says "done" whatever happened.
_SUCCESS = rf"{_RESULT}|(?i:\b(?:passed|finished|completed|done)\b|\bcomplete\W*$)|^OK\b|Built target|✅"
_FAILED = r"\bFAIL(?:ED|URES?)?\b|^##\[error\]"
_AGAIN = r"(?i:\bretry|\battempt|trying again|fall(?:ing|s)? back)"
_LOGGED = r"\b(?:ERROR|WARN(?:ING)?)\b"
_FRAME = r'^\s*File ".*", line \d'
_TOP = r", in (?:<module>|_run_module_as_main|_bootstrap)$"  # of a script, a module or a child process
_SURVIVABLE = (Rank.SPECIFIC, Rank.GENERAL, Rank.WRAPPER, Rank.FALLBACK)
_NO_WAY_ON = (Stage.ACCURACY, Stage.LOAD, Stage.DEVICE)  # timings may follow these all the same
_LAST_LINES = 40
_GAP_IN_COMPLAINT = 3
_BY_WORDING = replace(
    NO_RULE,
    advice="Check that this is a failure: only its wording marks it, and no sign of success follows.",
    rank=Rank.WORDING,
)


def root_cause(clues: Sequence[Clue]) -> Clue | None:
    """Prefer the best rank, then an exception to a plain line, then the earliest, since errors cascade."""
    # An exception was caught if its process raised another later. Of several that die, the first is to blame.
    last_chains = {clue.process: clue.chain for clue in clues if clue.chain}
    final = max(last_chains.values(), default=0)
    fatal = min((chain for process, chain in last_chains.items() if process), default=final)
    uncaught = [clue for clue in clues if clue.chain in (None, fatal)]
    best = min(uncaught, key=lambda clue: (clue.rank, clue.chain is None), default=None)
    if best is None:
        return None
    inner = next((clue for clue in uncaught if clue.chain), best)
    if best.rule.shown_before and best.chain and inner != best:
        return replace(inner, rule=replace(best.rule, shown_at="", shown_before=""))
    on_device = best.stage in (Stage.LOAD, Stage.DEVICE)  # each layer of the runtime adds an error line
    if best.rule.shown_at or not (on_device or best.rank in (Rank.WRAPPER, Rank.SIGNAL, Rank.FALLBACK)):
        return best
    unexplained = [clue for clue in uncaught if clue.rank == Rank.FALLBACK]
    innermost = next((clue for clue in unexplained if clue.chain), None)
    if best.rank == Rank.FALLBACK:
        return innermost or _start_of_burst(unexplained, unexplained[-1])
    if best.rank == Rank.WRAPPER and innermost:
        return replace(innermost, rule=best.rule)
    plain = [clue for clue in unexplained if not clue.chain and (clue.stage != Stage.JOB or not on_device)]
    return replace(best, line=_start_of_burst(plain, best).line)


def _start_of_burst(errors: Sequence[Clue], last: Clue) -> Clue:
    """Go back through the error lines that lead up to `last`. The first is the most specific."""
    for error in reversed(errors):
        if 0 < last.line - error.line <= _GAP_IN_BURST:
            last = error
    return last


def describe(log: Log, clue: Clue, stage: Stage, section: Section | None, model: str | None) -> Failure:
    rule = clue.rule
    line = _most_telling(log, clue, section.lines if section else log.numbers)
    text = shorten(log.texts.slice(line - 1, 1))[0]
    # Where first lines are all alike, the signature is of that line and its detail, whichever is shown.
    signed = clue if line == clue.line or rule.detail else Clue(line)
    # What breaks before the compiler runs is not the compiler's fault.
    blames_model = stage == Stage.EAGER and rule.owner == "product" and rule.rank != Rank.TEAM
    return Failure(
        line=line,
        text=text,
        model=model,
        cause=rule.cause,
        owner="model" if blames_model else rule.owner,
        advice=rule.advice,
        signature=_signature(rule.cause, _with_detail(log, signed), model),
        stage=stage,
        section=section,
        certain=rule.rank != Rank.WORDING,
    )


def _most_telling(log: Log, clue: Clue, within: range) -> int:
    """Go from a line that only announces or relays an error to the one that gives its reason."""
    following = _messages(log, clue.line + 1, min(within[-1], clue.line + _DETAIL_REACH))
    if clue.rule.shown_at and (found := re.search(clue.rule.shown_at, "\n".join(following), re.MULTILINE)):
        return clue.line + 1 + found.string.count("\n", 0, found.end() - 1)
    if clue.rule.shown_before:
        before = range(max(within.start, clue.line - _DUMP_REACH), clue.line)
        return int(min(log.matching(clue.rule.shown_before, before), default=clue.line))
    if clue.rank in (Rank.FALLBACK, Rank.WORDING) and not clue.chain:
        return clue.line + len(list(takewhile(_CAUSED_BY.match, following)))
    is_bare_wrapper = clue.rank == Rank.WRAPPER and not clue.chain and clue.stage != Stage.EAGER
    if clue.rank != Rank.RELAY and not is_bare_wrapper:
        return clue.line
    # Some builds of the runtime log every message at the level of information.
    in_runtime = is_bare_wrapper and clue.stage in (Stage.LOAD, Stage.DEVICE)
    lines = _last_complaint(log, clue.line, at_any_level=in_runtime)
    is_near = lines and clue.line - lines[-1] <= (1 if in_runtime else _GAP_IN_BURST)
    return lines[0] if is_near and lines[0] in within else clue.line


def _signature(cause: str, message: str, model: str | None) -> str:
    """Return a hash that is equal for one error in different models, runs and machines."""
    if model:
        message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(model)}(?![A-Za-z0-9])", "", message)
    words = _STATE.sub("", " ".join(word[:200] for word in message.split()))
    normalised = _LIST.sub("#", _VARIABLE.sub("#", words))
    return hashlib.sha256(f"{cause}\n{normalised}".encode()).hexdigest()[:10]


def _messages(log: Log, first: int, last: int) -> list[str]:
    texts = shorten(log.texts[first - 1 : last])
    return [_RUNTIME_PREFIX.sub("", _PREFIX.sub("", text, count=1)) for text in texts]


def _with_detail(log: Log, clue: Clue) -> str:
    """Add the later line that tells apart errors whose first lines are all alike."""
    [message] = _messages(log, clue.line, clue.line)
    pattern = clue.rule.detail or (r"\S" if message.rstrip().endswith(":") else "")
    following = _messages(log, clue.line + 1, clue.line + _DETAIL_REACH) if pattern else []
    return f"{message} {next((one for one in following if re.search(pattern, one)), '')}"


def trouble_at_the_end(log: Log) -> Clue | None:
    """Return where the log's last complaint starts, unless a word of success follows it."""
    lines = _last_complaint(log, log.line_count + 1, at_the_end=True)
    return Clue(lines[0], _BY_WORDING) if lines and _last_line(log, _SUCCESS) < lines[-1] else None


def was_survived(log: Log, clues: Sequence[Clue]) -> bool:
    """Whether work went on to a result after these errors: then they leave a doubt, but are no failure.

    No process or test may have failed. An exception must stand beside a retry, or have been caught with no
    word of failure: a loop over models says "failed", and goes on to the results of the others.
    """
    again, failed, logged, top = (
        set(log.matching(one).tolist()) for one in (_AGAIN, "(?i)fail", _LOGGED, _TOP)
    )
    for clue in clues:
        is_handled = clue.chain is None or bool(again & {clue.chain - 1, clue.line + 1})
        if clue.chain and failed.isdisjoint({clue.chain - 1, clue.line + 1}):
            # A traceback starts at the frame that caught it, so one that nothing caught starts at the top.
            is_handled |= clue.chain - 1 in logged or (clue.chain < clue.line and clue.chain + 1 not in top)
        if not is_handled or clue.rank not in _SURVIVABLE or clue.stage in _NO_WAY_ON:
            return False
    last = max([0, *(clue.line for clue in clues), *_last_complaint(log, log.line_count + 1)])
    return _last_line(log, _RESULT) > last and not _last_line(log, _FAILED)


def last_doubt(log: Log) -> int | None:
    """Return the last line that even hints at trouble, at any level, unless a word of success follows."""
    known = [one.regex for one in built_in_rules().harmless if one.excuses == "line" and not one.by_level]
    hints = log.matching(_HINT)
    hints = hints[~matches(log.texts.take(hints - 1), "|".join([_NO_TROUBLE, *known]))]
    return int(hints[-1]) if len(hints) and _last_line(log, _SUCCESS) <= hints[-1] else None


def _last_line(log: Log, pattern: str) -> int:
    return int(log.matching(pattern).max(initial=0))


def _last_complaint(
    log: Log, stop: int, *, at_any_level: bool = False, at_the_end: bool = False
) -> list[int]:
    """Return the last run of lines with words of trouble, among the few before `stop`."""
    first = max(stop - _LAST_LINES, 1)
    texts = log.texts[first - 1 : stop - 1]
    scopes = "line", "traceback", "step", *([] if at_any_level else ["fallback"])
    harmless = built_in_rules().excusing(*scopes, at_the_end=at_the_end)
    found = matches(texts, _TROUBLE) & ~matches(texts, f"{_NO_TROUBLE}|{harmless}|{WARNING}")
    found[1:] &= ~matches(texts, _FRAME)[:-1]  # the source that a traceback quotes
    lines = np.flatnonzero(found) + first
    return list(np.split(lines, np.flatnonzero(np.diff(lines) > _GAP_IN_COMPLAINT) + 1)[-1].tolist())
