"""Short labels for kernels, whose names can run to thousands of characters."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

_LONGEST = 60
_NOISE = re.compile(r"^void |\(anonymous namespace\)::")
_ARGUMENTS = re.compile(r"(?<=\w)[<(].*")


def short_labels(names: Iterable[str]) -> dict[str, str]:
    """Drop the arguments, and add to labels that would be alike the first words that tell them apart."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        stem = name if len(name) <= _LONGEST else _ARGUMENTS.sub("", _NOISE.sub("", name))
        alike[stem if len(stem) <= _LONGEST else f"{stem[:_LONGEST]}…"].append(name)
    return {
        name: f"{stem} [{' '.join(words)}]" if words else stem
        for stem, own in alike.items()
        for name, words in _telling_words(own).items()
    }


def _telling_words(names: list[str]) -> dict[str, list[str]]:
    if len(names) == 1:
        return {names[0]: []}
    # A library's name is one long word, of which the parts between underscores differ.
    words = (re.findall(r"\w+" if "<" in name else r"[^\W_]+", name) for name in names)
    differing = next((column for column in zip_longest(*words, fillvalue="") if len(set(column)) > 1), None)
    groups = defaultdict(list)
    for name, word in zip(names, differing or map(str, range(1, len(names) + 1)), strict=True):
        groups[word].append(name)
    return {
        name: [word[:_LONGEST], *more] if word else more
        for word, own in groups.items()
        for name, more in _telling_words(own).items()
    }
