import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_kit import BECAUSE, TRACE, read

from benchlens.errors import BenchlensError
from benchlens.logs import Log, analyse, read_dump, spans, text


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        (b"2024-07-08T16:58:54.4238167Z \x1b[31mbad\x1b[0m news\r\n", "bad news"),
        (b"\xef\xbb\xbf2024-07-08T16:58:54.4238167Z first", "first"),
        (b"\rloading model: 0it [00:00, ?it/s]timeout", "timeout"),
        (b"\rrun:   0%| | 0/3 [00:00<?, ?it/s]\rrun: 100%|#| 3/3 [00:01<00:00, 3it/s]1.2x", "1.2x"),
        (b"fetched 1\rfetched 2", "fetched 2"),
        (b"bad \xff byte", "bad ÿ byte"),
    ],
)
def test_lines_are_cleaned(raw, clean):
    assert [line.text for line in Log(raw).window(-5, 9)] == [clean]


@pytest.mark.parametrize("whole", ["é failed\nsecond ", "\ufeffé failed\n", "é failed\n50%|███"])
def test_a_log_that_is_cut_inside_a_character_stays_utf8(whole):
    assert Log(whole.encode() + "█".encode()[:2]).window(1, 1)[0].text == "é failed"


def test_a_huge_line_is_cut_but_searched_whole():
    log = Log(b"a\n" + b"x" * 10**7 + b"needle\nb")
    assert len(log.window(2, 2)[0].text) == text.MAX_LINE_CHARS
    assert log.search("NEEDLE", False).tolist() == [2]
    assert analyse(log).failures == []


def test_search_is_literal_unless_asked():
    log = Log(b"a.c\nABC\n")
    assert (log.search("a.c", False).tolist(), log.search("a.c", True).tolist()) == ([1], [1, 2])
    with pytest.raises(BenchlensError, match="not a valid"):
        log.search("(", True)


def test_spans_count_characters():
    assert spans("é ab AB", "ab", False) == [(2, 4), (5, 7)]
    assert spans("éxé", "x*", True) == [(1, 2)]


def test_a_log_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(text, "MAX_LOG_LINES", 3)
    with pytest.raises(BenchlensError, match="Split it"):
        Log(b"\n" * 4)


PIECES = [
    *(b"cuda eval  a", b"pass", b"timeout", b"ERROR", b"loading model: 0it [00:00, ?it/s]", b"\xff\r", b""),
    *(b"Traceback (most recent call last):", b"KeyError: 1", b"##[error]x", b"##[group]Run x", b"a  FAIL:"),
    *(b"Exporting q model: m", b"The benchmark config is m_mps", b"WARNING:root:b failed to load"),
    *(b"Run failed with return code:  -9", b"[  after_launch - k - buf0  ]:", b"Max value: inf"),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_order_of_lines_gives_findings_inside_the_log(lines):
    log = Log(b"".join(line + b"\n" for line in lines))
    assert log.line_count == len(lines)
    for found in [*analyse(log).failures, *filter(None, [read_dump(log).origin])]:
        assert 1 <= found.line <= len(lines)


def test_findings_do_not_depend_on_where_a_large_log_is_cut_into_batches(monkeypatch):
    lines = [
        TRACE,
        "ValueError: caught",
        "going on",
        TRACE,
        "Oops: why",
        BECAUSE,
        TRACE,
        "RuntimeError: outer",
    ]
    whole = read(*lines)
    assert [failure.text for failure in whole.failures] == ["Oops: why"]
    monkeypatch.setattr("benchlens.logs.text._BATCH_BYTES", 10)
    assert read(*lines) == whole
