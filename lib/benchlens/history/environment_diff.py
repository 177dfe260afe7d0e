"""What differs between two environments."""

from collections.abc import Mapping

from benchlens.evidence import EnvironmentChange, FactGroup

Facts = Mapping[FactGroup, Mapping[str, str]]


def differences(base: Facts, head: Facts) -> list[EnvironmentChange]:
    """Compare the groups that both sides have. That a side says nothing of a group is no change."""
    changes = []
    for group in FactGroup:
        if group not in base or group not in head:
            continue
        old, new = base[group], head[group]
        # The other groups list all that is set, but producers say more or less of a runner.
        names = old.keys() & new.keys() if group == FactGroup.RUNNER else old.keys() | new.keys()
        changes += [
            EnvironmentChange(name, old.get(name), new.get(name))
            for name in sorted(names)
            if old.get(name) != new.get(name)
        ]
    return list(dict.fromkeys(changes))
