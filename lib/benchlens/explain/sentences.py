"""Findings as sentences, for one series or for many.

Each sentence says what moved and then, after a colon, what accounts for it or why that is not known.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from benchlens import labels
from benchlens.explain import absences, phrases
from benchlens.explain.findings import (
    ComponentChanges,
    Findings,
    Move,
    SharedOperator,
    SharedPhase,
    shared_operators,
    shared_phases,
    steady_components,
)
from benchlens.explain.focus import NAMED, leading, phases_below_the_total, worth_naming
from benchlens.history import environment_note, most_common


def summary(series: Sequence[Findings], controls: Sequence[ComponentChanges] = ()) -> str:
    """Say all that was found, and what was looked for in vain."""
    if not series:
        return "No model passed on both sides, so there is nothing to explain."
    sentences = _sentences(series, controls, brief=False)
    if unlike := [one for one in series if one.incomparable]:
        where = _where([one.model for one in unlike], series)
        sentences.append(f"The results cannot be compared{where}: {unlike[0].incomparable.lower()}.")
    elif not any(one.moves or one.has_cause for one in series):
        sentences.insert(0, absences.nothing_moved(series))
    return " ".join(sentences)


def one_line(series: Sequence[Findings]) -> str:
    """Say only what accounts for the series that got worse; "" when there was no evidence to look at."""
    return " ".join(_sentences([one for one in series if one.is_worse], (), brief=True))


def broken_sentence(models: Sequence[str]) -> str:
    """An answer about times must not read as if all else were well."""
    verbs = "fails or has" if len(set(models)) == 1 else "fail or have"
    return f"{labels.listed(models)} newly {verbs} no result, which `benchlens compare` shows with the cause."


def _sentences(series: Sequence[Findings], controls: Sequence[ComponentChanges], *, brief: bool) -> list[str]:
    of_the_run = leading(series, lambda one: one.run_move)
    of_compiling = leading(series, lambda one: one.compile_move)
    areas = [
        (of_the_run, _run_sentence(series, of_the_run, brief=brief)),
        (of_compiling, _compile_sentence(series, of_compiling, controls, brief=brief)),
    ]
    areas.sort(key=lambda area: -sum(one.is_worse for one in area[0]))
    sentences = [sentence for _, sentence in areas]
    if not brief and not (of_the_run or of_compiling):
        others = leading(series, lambda one: next(iter(one.other_moves), None))
        if opening := _opening(series, [(one, one.other_moves[0]) for one in others]):
            sentences.append(f"{opening}, which neither compile phases nor a trace can account for.")
    sentences += [
        "" if brief else _other_phases_sentence(series),
        _counters_sentence(series),
        environment_note(most_common(one.environment for one in series)),
    ]
    return [sentence for sentence in sentences if sentence]


def _opening(series: Sequence[Findings], moves: Sequence[tuple[Findings, Move]]) -> str:
    """Say how the most frequent metric moved, as in "Latency rose 22% in 3 models"."""
    if not moves:
        return ""
    [(metric, _)] = Counter(move.metric for _, move in moves).most_common(1)
    alike = [(one, move) for one, move in moves if move.metric == metric]
    changes = [move.change for _, move in alike if move.change is not None]
    typical = Move(metric, 1, 1 + median(changes)) if changes else alike[0][1]
    return phrases.move_phrase(typical) + _where([one.model for one, _ in alike], series)


def _where(models: Sequence[str], among: Sequence[Findings]) -> str:
    """Name the models that a finding holds for. It is "" where they are all that is being spoken of."""
    distinct = list(dict.fromkeys(models))
    if len(among) == 1:
        return ""
    return f" in {labels.listed(distinct) if len(distinct) <= 2 else labels.counted(len(distinct), 'model')}"


def _of_these(models: Sequence[str], moved: Sequence[Findings], series: Sequence[Findings]) -> str:
    """Like `_where`, after an opening that has named the models in `moved`: "" for all of them."""
    if not moved:
        return _where(models, series)
    if len(models) == len({one.model for one in moved}):
        return ""
    return _where(models, series) if len(models) <= 2 else f" in {len(models):,} of them"


def _compile_sentence(
    series: Sequence[Findings],
    moved: Sequence[Findings],
    controls: Sequence[ComponentChanges],
    *,
    brief: bool,
) -> str:
    def in_words(phases: Sequence[SharedPhase]) -> str:
        return "; ".join(phrases.phase_phrase(one, _of_these(one.models, moved, series)) for one in phases)

    if not moved:
        return ""
    moves = [(one, one.compile_move) for one in moved if one.compile_move]
    opening, blamed, rose = _opening(series, moves), shared_phases(moved), moves[0][1].is_worse
    if named := worth_naming([one for one in blamed if (one.total_delta > 0) == rose]):
        rest = "" if brief else _what_stayed(controls or [one.component_changes for one in moved], named)
        return f"{opening}: {in_words(named)}{rest}."
    if blamed:
        return f"{opening}: no phase accounts for it, though {in_words(blamed[:1])}."
    if missing := absences.missing_phases(moved):
        return "" if brief else f"{opening}: {missing}."
    hint = "" if brief else " A change that is spread over many often comes from the machine."
    return f"{opening}: no phase stands out.{hint}"


def _other_phases_sentence(series: Sequence[Findings]) -> str:
    if not (named := worth_naming(phases_below_the_total(series))):
        return ""
    causes = "; ".join(phrases.phase_phrase(one, _where(one.models, series)) for one in named)
    return (
        f"Among the compile phases: {causes}{_what_stayed([one.component_changes for one in series], named)}."
    )


def _what_stayed(changes: Sequence[ComponentChanges], blamed: Sequence[SharedPhase]) -> str:
    steady = [phrases.COMPONENTS[component] for component in steady_components(changes, blamed)]
    return f", while the time of {labels.listed(steady, len(steady))} stayed" if steady else ""


def _run_sentence(series: Sequence[Findings], moved: Sequence[Findings], *, brief: bool) -> str:
    def in_words(operators: Sequence[SharedOperator]) -> str:
        return "; ".join(
            phrases.operator_phrase(one, _of_these(one.models, moved, series))
            for one in worth_naming(operators, NAMED if brief else NAMED + 1)
        )

    if not moved:
        found = [] if brief else shared_operators(series)
        return f"In the traces: {in_words(found)}." if found else ""
    opening = _opening(series, [(one, one.run_move) for one in moved if one.run_move])
    if blamed := shared_operators(moved):
        return f"{opening}: {in_words(blamed)}."
    missing, eager = absences.missing_trace(moved), _eager_sentence(moved)
    if not missing:
        return f"{opening}: no operator stands out.{eager}"
    if brief:
        return f"{opening}.{eager}" if eager else ""
    return f"{opening}: {missing}.{eager}"


def _eager_sentence(moved: Sequence[Findings]) -> str:
    """Eager mode runs no compiled code, so what it shares is not the compiler's doing."""
    changes = [one.eager_move.change for one in moved if one.eager_move and one.eager_move.change]
    if len(changes) <= len(moved) / 2:
        return ""
    return f" Eager latency {phrases.by_how_much(median(changes))}, which the compiler has no part in."


def _counters_sentence(series: Sequence[Findings]) -> str:
    alike = defaultdict(list)
    for one in series:
        for counter in one.counters:
            alike[counter.metric.name, counter.head > counter.base].append((one.model, counter))
    # "Unique graph breaks" and the counters that are neither good nor bad mostly follow from the others.
    groups = sorted(alike.values(), key=lambda group: (not group[0][1].is_worse, not group[0][1].metric.sign))
    telling = [group for group in groups if group[0][1].metric.name != "unique_graph_breaks"] or groups
    telling = [group for group in telling if group[0][1].metric.sign] or telling
    words = []
    for group in telling[:NAMED]:
        by_size = sorted((counter for _, counter in group), key=lambda one: abs(one.head - one.base))
        where = _where([model for model, _ in group], series)
        if len({(counter.base, counter.head) for counter in by_size}) > 1:
            where = f", typically,{where}"
        words.append(phrases.counter_phrase(by_size[len(by_size) // 2], where))
    text = "; ".join(words)
    return f"{text[0].upper()}{text[1:]}." if text else ""
