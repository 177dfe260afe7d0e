"""Let a package offer names without importing them, so that a short job does not wait for all the code."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def on_first_use(package: str) -> Callable[[str], object]:
    """Return a `__getattr__` for the names that the package imports under `if TYPE_CHECKING:`."""
    source = ast.parse(Path(sys.modules[package].__path__[0], "__init__.py").read_bytes())
    blocks = [node.body for node in source.body if isinstance(node, ast.If)]
    imports = [node for block in blocks for node in block if isinstance(node, ast.ImportFrom)]
    module_of = {alias.name: node.module for node in imports for alias in node.names}

    def attribute(name: str) -> object:
        if not (module := module_of.get(name)):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value := getattr(import_module(module), name))
        return value

    return attribute
