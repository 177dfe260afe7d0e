"""Write the synthetic sample: `python tools/make_sample.py [FOLDER]`. Every run gives the same files."""

import argparse
import shutil
from pathlib import Path

from sample import executorch, guide, inductor
from sample.files import under


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "sample_data")
    folder: Path = parser.parse_args().folder
    if any(folder.glob("*")) and not holds_the_sample(folder):
        parser.error(f"{folder} holds other files. Name a new or empty folder.")

    files = {"README.md": guide.readme().encode(), "benchlens.toml": guide.settings().encode()}
    for project, runs in {"inductor": inductor.runs(), "executorch": executorch.runs()}.items():
        files |= under(project, runs)
        if (folder / project).exists():
            shutil.rmtree(folder / project)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    print(f"Wrote {len(files)} files, {sum(map(len, files.values())) / 1e6:.2f} MB, to {folder}")


def holds_the_sample(folder: Path) -> bool:
    readme = folder / "README.md"
    return readme.is_file() and readme.read_bytes().startswith(guide.TITLE.encode())


if __name__ == "__main__":
    main()
