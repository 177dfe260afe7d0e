"""A contract for import-linter: a subject's folder is entered only through its `__init__.py`."""

from typing import Any

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class Doors(Contract):
    """It covers every folder under `containers`, so a new folder needs no entry of its own."""

    containers = fields.SetField(subfield=fields.StringField())

    def check(self, graph: ImportGraph, verbose: bool, **_: Any) -> ContractCheck:
        containers: Any = self.containers
        modules = {module for container in containers for module in graph.find_descendants(container)}
        breaches = [
            f"{importer}, line {detail['line_number']}: {detail['line_contents']}"
            for module in sorted(modules)
            if not graph.find_children(module)
            for importer in graph.find_modules_that_directly_import(module)
            for detail in graph.get_import_details(importer=importer, imported=module)
            if not _may_import(graph, importer, module, detail["line_contents"])
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for breach in check.metadata["breaches"]:
            output.print_error(breach)


def _may_import(graph: ImportGraph, importer: str, module: str, line: str) -> bool:
    folder = module.rpartition(".")[0]
    if f"{importer}.".startswith(f"{folder}."):
        return True
    # A door may offer a whole module, as `ui.shared` does with `draw`.
    return line.startswith(f"from {folder} import") and graph.direct_import_exists(
        importer=folder, imported=module
    )
