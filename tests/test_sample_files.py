import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

from benchlens.settings import load_settings

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_data"


def generate(folder):
    command = [sys.executable, ROOT / "tools" / "make_sample.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def unpacked(files):
    """Open every zip and gzip layer, since builds of zlib compress the same content differently."""
    contents = {}
    for name, content in files.items():
        if name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                contents |= unpacked({f"{name}/{entry}": archive.read(entry) for entry in archive.namelist()})
        else:
            contents[name] = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    return contents


def test_the_sample_is_small_enough_to_ship():
    files = files_in(SAMPLE)
    assert 0 < len(files) <= 300
    assert sum(map(len, files.values())) < 3_000_000


def test_the_generator_reproduces_the_committed_sample(tmp_path):
    assert generate(tmp_path).returncode == 0
    fresh, committed = unpacked(files_in(tmp_path)), unpacked(files_in(SAMPLE))
    assert [name for name in fresh | committed if fresh.get(name) != committed.get(name)] == []


def test_the_generator_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "inductor").mkdir()
    (tmp_path / "inductor" / "mine.csv").write_text("kept")
    refusal = generate(tmp_path)
    assert refusal.returncode == 2
    assert "holds other files" in refusal.stderr
    assert files_in(tmp_path) == {"inductor/mine.csv": b"kept"}


def test_the_settings_load_and_link_to_no_invented_commit():
    settings = load_settings(SAMPLE / "benchlens.toml")
    assert len(settings.disabled) == 6
    assert "vision_transformers" in settings.groups
    assert settings.repository_of("inductor") is None
