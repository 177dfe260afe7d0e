"""constraints.txt is generated: after a change to the dependencies, run `make constraints`."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LINES = (ROOT / "constraints.txt").read_text().splitlines()


def test_every_line_pins_one_version_and_names_no_place():
    pins = [Requirement(line) for line in LINES if not line.startswith("#")]
    assert {(pin.url, *(one.operator for one in pin.specifier)) for pin in pins} == {(None, "==")}
    assert not [line for line in LINES if "/" in line or "+" in line]


def test_every_dependency_is_pinned_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra]
    pins = [Requirement(line) for line in LINES if not line.startswith("#")]
    for wanted in map(Requirement, [*project["dependencies"], *extras]):
        name = canonicalize_name(wanted.name)
        versions = [one.version for pin in pins if pin.name == name for one in pin.specifier]
        assert name == project["name"] or versions, name
        assert all(version in wanted.specifier for version in versions), name
