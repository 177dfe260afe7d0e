import pytest
from log_kit import BAR, BECAUSE, DIED, LAUNCH, NO_MODULE, OOM, STEP, TRACE, A, B

from benchlens.logs import Log, analyse

WARNED = [f"W0105 03:00:00.1 7 torch/x.py:1] {line}" for line in [*TRACE.split("\n"), "KeyError: 1"]]
LINES = "\n".join(
    [
        *(STEP, LAUNCH, BAR, A, *WARNED, "1.250x"),
        *(BAR, B, TRACE, OOM, BECAUSE, TRACE, "RuntimeError: Eager run failed", "eager_fail_to_run"),
        *(BAR, "cuda eval  c", DIED + "-9", BAR, "cuda eval  d", TRACE, NO_MODULE, "warmup_failed"),
    ]
).split("\n")
PREFIXES = {
    "gh run view": lambda n: (
        f"test (a, 1)\t{'Set up' if n < 2 else 'Run tests'}\t2026-01-05T03:00:{n:02}.1234567Z "
    ),
    "jenkins": lambda n: f"[2026-01-05T03:00:{n:02}.123Z] ",
    "jenkins, time only": lambda n: f"03:00:{n:02}  ",
    "ts": lambda n: f"Jan {n // 4 + 1:2} 03:00:{n:02} ",
    "ts -s": lambda n: f"{n * 1.5:.6f} ",
    "zone offset": lambda n: f"2026-01-05T03:00:{n:02}.123+02:00 ",
    "date and offset": lambda n: f"2026-01-05 03:00:{n:02} -0800 ",
    "torchrun": lambda n: f"[rank{n % 2}]: ",
    "torchrun --tee": lambda n: "[default0]:",
    "compose": lambda n: "\x1b[36mbench-1  | \x1b[0m",
    "slurm": lambda n: f"{n % 12:2}: ",
    "kubectl": lambda n: "[pod/bench-7f9c/main] ",
    "journal": lambda n: f"Jan 05 03:00:{n:02} gpu-7 run.sh[411]: ",
    "ray": lambda n: "(Worker pid=41, ip=10.0.0.1) ",
    "gitlab": lambda n: f"2026-01-05T03:00:{n:02}.123456Z 01{'OE'[n % 2]} ",
    "two layers": lambda n: f"2026-01-05T03:00:{n:02}.1234567Z node-1: ",
    "indented paste": lambda n: "    ",
    "quoted paste": lambda n: "> ",
}


def found(data):
    return [
        (one.line, one.model, one.text, one.signature, one.command) for one in analyse(Log(data)).failures
    ]


PLAIN = found("\n".join(LINES).encode())


def test_the_plain_log_has_three_failures():
    assert [model for _, model, *_ in PLAIN] == ["b", "c", "d"]


@pytest.mark.parametrize("name", PREFIXES)
def test_a_prefix_changes_nothing(name):
    text = "\n".join(f"{PREFIXES[name](number)}{line}".rstrip() for number, line in enumerate(LINES))
    assert found(text.encode()) == PLAIN


def test_a_prefix_on_one_part_of_a_long_log_is_found():
    chatter = ["Collecting a package"] * 3000
    text = "\n".join([*chatter, *(f"bench-1  | {line}" for line in LINES), *chatter])
    assert [(line - 3000, *rest) for line, *rest in found(text.encode())] == PLAIN


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(encoding, end):
    data = "".join(line + end for line in LINES).encode(encoding)
    assert found(data) == PLAIN


def test_words_before_an_error_are_no_prefix():
    lines = ["step one", "step two", "caught KeyError: 1", "step three"]
    assert [line.text for line in Log("\n".join(lines).encode()).window(1, 4)] == lines
