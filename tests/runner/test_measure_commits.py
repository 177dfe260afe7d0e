"""`measure` on two refs, and what HEAD means."""

import pytest
from bisect_kit import BUILD, COMMAND, PROGRAM, Repository

from command_kit import run


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = Repository(tmp_path / "repo")
    program = PROGRAM.replace(
        ". ./state", ". ./state; for extra in *.extra; do [ ! -e $extra ] || . ./$extra; done"
    )
    files = {"bench.sh": program, "state": "latency=100", ".gitignore": "ignored*"}
    made.commits = made.add([("Start", files), ("Slower", {"state": "latency=130"})])
    made.git("reset", "--hard")
    monkeypatch.chdir(made.folder)
    return made


def measure(*words):
    return run("measure", "--work-dir", "work", "--check", *words, *COMMAND)


def lines(repository, name):
    return (repository.folder.parent / name).read_text().split()


def test_each_commit_is_built_once_and_nothing_is_left_behind(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = measure("main~1", "HEAD", "--git-repo", repository.folder, "--build", BUILD, "--format", "json")
    base, head = repository.commits
    assert (result.code, result.json["base"]["commit"], result.json["head"]["commit"]) == (1, base, head)
    assert lines(repository, "builds") == [base, head]
    assert lines(repository, "calls") == [base, head, head, base, head, base]
    assert len(repository.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    ("file", "head", "code"),
    [
        ("state", "HEAD", 1),
        ("untracked.extra", "HEAD", 1),
        ("ignored.extra", "HEAD", 0),
        ("state", "HEAD^0", 0),
    ],
)
def test_head_is_the_working_tree_which_is_left_untouched(repository, file, head, code):
    (repository.folder / "staged").write_text("1")
    repository.git("add", "staged")
    (repository.folder / file).write_text("latency=200")

    def state():
        files = [repository.folder / name for name in (".git/index", "staged", file)]
        return [(path.read_bytes(), path.stat().st_mtime_ns) for path in files], repository.git("show-ref")

    before = state()
    result = measure("HEAD", head)
    assert result.code == code
    assert ("head is the working tree" in result.out) == (head == "HEAD")
    assert state() == before


def test_the_work_folder_is_no_change_to_the_working_tree(repository):
    (repository.folder / "work").mkdir()
    (repository.folder / "work/left").write_text("")
    result = measure("HEAD", "HEAD", "--format", "json")
    assert (result.code, result.json["head"]["commit"]) == (0, repository.commits[1])


def test_changes_inside_a_submodule_are_refused_since_no_checkout_could_have_them(repository, tmp_path):
    library = Repository(tmp_path / "library")
    library.add([("Start", {"kernel": "1"})])
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "library")
    (repository.folder / "library/kernel").write_text("2")
    result = measure("HEAD", "HEAD")
    assert (result.code, "the submodule library" in result.err) == (2, True)


def test_a_failed_build_and_an_unknown_ref_are_errors(repository):
    result = measure("main~1", "main", "--build", "! grep 130 state")
    assert result.code == 2
    assert f"--build failed for head, main ({repository.commits[1][:7]}).\n  latency=130" in result.err
    assert len(repository.git("worktree", "list").splitlines()) == 1
    assert "has no commit nowhere" in measure("nowhere", "HEAD").err
