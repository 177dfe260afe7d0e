"""`benchlens bisect GOOD..BAD`, with no store and no alert."""

import pytest
from bisect_kit import BUILD, Repository

from command_kit import run

PROGRAM = """a=100 b=100 rate=50 memory=10 status=ok; . ./state; echo x >> "$CALLS"; cd "$BENCHLENS_OUTPUT"
printf '%s\\n' model,metric,value,unit,status a,latency,$a,ms,ok b,latency,$b,ms,$status \\
    a,token_per_sec,$rate,,ok a,dynamo_peak_mem,$memory,GB,ok | grep -v "^$gone," > r.csv
"""


def bisected(root, states, *options, good="", command=("sh", "bench.sh")):
    repository = Repository(root / "repo")
    commits = repository.add([("Change", {"bench.sh": PROGRAM, "state": one}) for one in [good, *states]])
    repository.git("tag", "v1", commits[0])
    where = ["--git-repo", repository.folder, "--work-dir", root / "work"]
    return run("bisect", "v1..main", *where, "--format", "json", *options, "--", *command), commits


@pytest.mark.parametrize(
    ("change", "model", "metric"),
    [
        ("b=130", "b", "latency"),
        ("a=50 b=110", "b", "latency"),
        ("rate=40", "a", "token_per_sec"),
        ("memory=20", "a", "dynamo_peak_mem"),
        ("memory=20 b=110", "b", "latency"),
        ("a=200 status=failed", "b", None),
        ("gone=b", "b", None),
        ("exit 1", "a", None),
    ],
)
def test_the_ends_show_what_to_follow(tmp_path, change, model, metric):
    result, commits = bisected(tmp_path, ["", change, change])
    assert result.code == 0, result.err
    answer = result.json
    assert (answer["commit"], answer["series"]["model"], answer["metric"]) == (commits[2], model, metric)
    assert answer["runs"] == len(answer["measurements"])
    assert not [path for path in (tmp_path / "work").iterdir() if path.is_dir()]


def test_a_filter_chooses_among_the_changes(tmp_path):
    result, commits = bisected(tmp_path, ["a=110", "a=110 b=200"], "--model", "a")
    assert result.json["commit"] == commits[1]


@pytest.mark.parametrize("change", ["", "a=50 b=50", '[ $(wc -l < "$CALLS") -gt 5 ] || b=$((b * 2))'])
def test_no_change_a_gain_or_a_few_unlucky_runs_are_not_reproduced(tmp_path, change):
    result, _ = bisected(tmp_path, ["", change])
    assert (result.code, result.json["result"]) == (3, "not_reproduced")


@pytest.mark.parametrize(
    ("options", "command", "said"),
    [
        ([], ["true"], "Cannot measure the good commit"),
        (["--build", BUILD], ["sh", "bench.sh"], "Cannot measure the bad commit"),
        (["--model", "typo"], ["sh", "bench.sh"], "Check the filters"),
        ([], [], "needs a COMMAND"),
    ],
)
def test_what_cannot_be_measured_is_an_error(tmp_path, options, command, said):
    result, _ = bisected(tmp_path, ["# unbuildable"], *options, command=command)
    assert (result.code, result.out) == (2, "")
    assert said in result.err
