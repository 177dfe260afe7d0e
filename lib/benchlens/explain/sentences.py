"""Findings as sentences, for one series or for many.

A sentence opens with a cause where there is one. Any other says what moved and then, after a colon, which
parts account for it or why that is not known. Each names the models that it holds for, or counts them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median

from benchlens import labels
from benchlens.explain.findings import Area, Cause, Findings, Move, Shared, capitalised, moved_in, shared
from benchlens.explain.phase_tree import Component
from benchlens.history import environment_note, most_common
from benchlens.table import INDUCTOR

Moved = Mapping[Findings, Move]

_NAMED = 2  # phases, operators or counters in one sentence
_CAUSES_NAMED = 3
_SAY_LITTLE = ("eager", "environment", "size")  # so the parts that moved are named after them
_SAY_MORE = ("graph_break", "cuda_graphs")  # than the counters do
_WIDESPREAD = 0.25  # of the models
_NOTABLE = 0.15  # of the largest one's time
_STAYED_WITHIN = 0.05
_TIMES_AS_LONG = 3  # from here on a ratio reads better than a percentage
_TOO_MANY_TIMES = 20  # and from here on the two times say more than their ratio


def summary(series: Sequence[Findings], broken: Sequence[str] = ()) -> str:
    """Say all that was found, and what was looked for in vain. `broken` models have no time to explain."""
    sentences = _sentences(series, series)
    # Compile time is noisy, so a phase can stand out in many models before their total does.
    others = [one for one in series if one.moves and Area.COMPILE not in one.moves and not one.cache]
    least = max(_WIDESPREAD * len({one.model for one in series}), 2)
    if common := [one for one in shared(others, Area.COMPILE) if len(one.models) >= least]:
        sentences.append(f"Among the compile phases: {_parts(common[:1], (), series)}.")
    if unlike := [one for one in series if one.incomparable]:
        where = _where([one.model for one in unlike], series)
        sentences.append(f"The results cannot be compared{where}: {unlike[0].incomparable.lower()}.")
    elif not any(one.moves or one.has_cause for one in series):
        sentences.insert(0, _nothing_moved(series))
    if broken:  # an answer about times must not read as if all else were well
        who = f"{labels.listed(broken)} newly {'fails or has' if len(set(broken)) == 1 else 'fail or have'}"
        sentences.append(f"{who} no result, which `benchlens compare` shows with the cause.")
    return " ".join(sentences)


def one_line(series: Sequence[Findings]) -> str:
    """Say it of what got worse, and add the first cause's next step."""
    worse = [one for one in series if one.is_worse]
    first, *rest = _sentences(worse, series) or [""]
    steps = [f"Next step: {cause.advice}" for one in worse for cause in one.causes if cause.what[1:] in first]
    return " ".join([first, *steps[:1], *rest])


def by_cause(pairs: Iterable[tuple[Findings, Cause]]) -> list[tuple[Cause, list[Findings]]]:
    """Group the series: eager first, then the most frequent. Figures stay only if all have the same."""
    groups = defaultdict(list)
    for one, cause in pairs:
        groups[cause.kind, cause.what].append((one, cause))
    found = []
    for group in sorted(groups.values(), key=lambda group: (group[0][1].kind != "eager", -len(group))):
        own, causes = zip(*group, strict=True)
        found.append((causes[0] if len(set(causes)) == 1 else causes[0]._replace(detail=""), list(own)))
    return found


def _sentences(shown: Sequence[Findings], series: Sequence[Findings]) -> list[str]:
    """The metric that got worse in most models comes first."""
    areas = {area: moved_in(shown, area) for area in Area}
    order = sorted(
        [Area.RUN, Area.COMPILE], key=lambda area: -sum(move.is_worse for move in areas[area].values())
    )
    sentences = [sentence for area in order for sentence in _area_sentences(series, area, areas[area])]
    cached = by_cause((one, one.cache) for one in shown if one.cache)
    sentences = sentences or _area_sentences(series, Area.OTHER, areas[Area.OTHER])
    sentences += [f"{_cause(cause, own, series, series)}." for cause, own in cached]
    environment = environment_note(most_common(one.environment for one in shown))
    told = environment[1:-1] in " ".join(sentences)
    return list(filter(None, [*sentences, _counters_sentence(shown, series), "" if told else environment]))


def _area_sentences(series: Sequence[Findings], area: Area, moved: Moved) -> list[str]:
    groups, sentences = by_cause((one, cause) for one in moved for cause in one.causes_of(area)[:1]), []
    for cause, group in groups[:_CAUSES_NAMED]:
        own = {one: moved[one] for one in group}
        parts = _parts(_blamed(area, own), own, series) if cause.kind in _SAY_LITTLE else ""
        opening = _lower(_opening(series, own, named=own))
        sentences.append(f"{_cause(cause, own, moved, series)}; {opening}{parts and f': {parts}'}.")
    if others := {one.model for _, group in groups[_CAUSES_NAMED:] for one in group}:
        sentences.append(f"{labels.counted(len(others), 'more model has', 'more models have')} other causes.")
    if rest := {one: move for one, move in moved.items() if not one.causes_of(area)}:
        if blamed := _blamed(area, rest):
            why = _parts(blamed, rest, series) + (_stayed(rest, blamed) if area == Area.COMPILE else "")
        elif area == Area.OTHER:
            why = "no compile phase or trace can account for it"
        else:
            spread = "A change that is spread over many often comes from the machine"
            why = _missing(rest, area) or f"no {area} stands out. {spread}"
        sentences.append(f"{_opening(series, rest)}: {why}.")
    return sentences


def _cause(
    cause: Cause, own: Collection[Findings], among: Collection[Findings], series: Sequence[Findings]
) -> str:
    models, total = list(dict.fromkeys(one.model for one in own)), len({one.model for one in among})
    counted = f"{len(models):,}{f' of {total:,}' * (total > len(models))} models"
    where = labels.listed(models) if len(models) <= 2 else counted
    return f"In {where}, {cause.clause}" if len(series) > 1 else cause.text


def _blamed(area: Area, moved: Moved) -> list[Shared]:
    """Return the largest parts that moved the way that the metric did."""
    rose = any(move.is_worse for move in moved.values())
    blamed = [it for it in shared(moved, area) if (it.total_delta > 0) == rose]
    return [one for one in blamed[:_NAMED] if abs(one.total_delta) >= _NOTABLE * abs(blamed[0].total_delta)]


def _counters_sentence(shown: Sequence[Findings], series: Sequence[Findings]) -> str:
    alike = defaultdict(list)
    for one in shown:
        if not any(cause.kind in _SAY_MORE for cause in one.causes[:1]):
            for counter in one.counters:
                alike[counter.metric.name, counter.head > counter.base].append((one.model, counter))
    # "Unique graph breaks" and the counters that are neither good nor bad mostly follow from the others.
    groups = sorted(alike.values(), key=lambda group: (not group[0][1].is_worse, not group[0][1].metric.sign))
    telling = [group for group in groups if group[0][1].metric.name != "unique_graph_breaks"] or groups
    telling = [group for group in telling if group[0][1].metric.sign] or telling
    words = []
    for group in telling[:_NAMED]:
        by_size = sorted((counter for _, counter in group), key=lambda one: abs(one.head - one.base))
        where = _where([model for model, _ in group], series)
        if len({(counter.base, counter.head) for counter in by_size}) > 1:
            where = f", typically,{where}"
        words.append(_counter(by_size[len(by_size) // 2], where))
    return f"{capitalised('; '.join(words))}." if words else ""


def _nothing_moved(series: Sequence[Findings]) -> str:
    """Claim only what was looked at."""
    if not series:
        return "No model passed on both sides, so there is nothing to explain."
    if not series[0].points:  # two traces alone
        return "No operator stands out from the noise."
    missing = {"compile phase": _missing(series, Area.COMPILE), "operator": _missing(series, Area.RUN)}
    found = any(one.phases or one.operators for one in series)
    checked = " or ".join(kind for kind, reason in missing.items() if not (reason or found))
    sentence = "No result moved beyond noise" + (f", and no {checked} stands out." if checked else ".")
    if series[0].columns["project"] != INDUCTOR:
        return sentence
    return " ".join([sentence, *(f"{capitalised(why)}." for why in missing.values() if why)])


def _missing(series: Collection[Findings], area: Area) -> str:
    """Say why most of these series have no such parts to compare; "" if they have."""
    return Counter(one.missing.get(area, "") for one in series).most_common(1)[0][0]


def _stayed(series: Collection[Findings], blamed: Sequence[Shared]) -> str:
    """Name the parts of the compiler whose time typically stayed, which rules out a slower machine."""
    moved = {one.typical.component for one in blamed} | {Component.INDUCTOR}  # which holds several others
    steady = []
    for component in Component:
        changes = [one.component_changes[component] for one in series if component in one.component_changes]
        if changes and component not in moved and abs(median(changes)) <= _STAYED_WITHIN:
            steady.append(component.label)
    return f", while the time of {labels.listed(steady, len(steady))} stayed" if steady else ""


def _opening(series: Sequence[Findings], moved: Moved, named: Collection[Findings] = ()) -> str:
    """Say how the most frequent metric moved, as in "Latency rose 22% in 3 models"."""
    [(metric, _)] = Counter(move.metric for move in moved.values()).most_common(1)
    alike = {one: move for one, move in moved.items() if move.metric == metric}
    where = _where([one.model for one in alike], series, named)
    if changes := [move.change for move in alike.values() if move.change is not None]:
        typically = " typically" * (max(map(abs, changes)) > 1.5 * min(map(abs, changes)))
        return f"{metric.label}{typically} {_by_how_much(median(changes))}{where}"
    return f"{metric.label} went from 0 to {labels.number(next(iter(alike.values())).head)}{where}"


def _where(models: Sequence[str], series: Sequence[Findings], named: Collection[Findings] = ()) -> str:
    """Name the models that a finding holds for, unless they are all that there are or that were `named`."""
    distinct = list(dict.fromkeys(models))
    if len(series) == 1 or len(distinct) == len({one.model for one in named}):
        return ""
    if len(distinct) <= 2:
        return f" in {labels.listed(distinct)}"
    return f" in {len(distinct):,} {'of them' if named else 'models'}"


def _parts(named: Sequence[Shared], moved: Collection[Findings], series: Sequence[Findings]) -> str:
    return "; ".join(_part(one, _where(one.models, series, moved)) for one in named)


def _part(alike: Shared, where: str) -> str:
    """`where` names the models, as in " in 3 models"."""
    part, typically = alike.typical, "typically " if len(alike.models) > 1 else ""
    name, times, calls = part.label, part.times, part.calls if any(part.calls) else None
    base, head = (f"{labels.number(time)} {part.unit}" for time in times)
    before, after = (f"{count:,g} call{'s' * (count != 1)}, " if calls else "" for count in calls or times)
    if not (calls or times).base:
        return f"{name} is new{where} ({typically}{after}{head})"
    if not (calls or times).head:
        return f"{name} is gone{where} (it {typically}took {before}{base})"
    if calls and calls.delta:
        figures = f"{typically}{calls.base:,g} → {after}{base} → {head}"
        return f"{name} is called {_how_often(calls.head / calls.base)}{where} ({figures})"
    if times.delta >= _TOO_MANY_TIMES * times.base:
        return f"{name} {typically}grew from {base} to {head}{where}"
    same = " with the same calls" if calls else ""
    return f"{name} {_by_how_much(times.delta / times.base)}{where}{same} ({typically}{base} → {head})"


def _counter(counter: Move, where: str) -> str:
    label = counter.metric.label
    if counter.metric.name == "cudagraph_skips" and not (counter.base and counter.head):
        return f"CUDA graphs are {'now' if counter.head else 'no longer'} skipped{where}"
    return f"{_lower(label)} went from {counter.base:,g} to {counter.head:,g}{where}"


def _lower(words: str) -> str:
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def _by_how_much(change: float) -> str:
    if change + 1 >= _TIMES_AS_LONG:
        return f"rose {_ratio(change + 1)}"
    if -1 < change < -0.99:  # rounded to 100%, it would read as gone
        return "fell 99%"
    return f"{'rose' if change > 0 else 'fell'} {abs(change):.0%}"


def _how_often(ratio: float) -> str:
    if ratio >= 1.5:
        return f"{_ratio(ratio)} as often"
    return "more often" if ratio > 1 else "less often"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{round(ratio, 1):g}×"
