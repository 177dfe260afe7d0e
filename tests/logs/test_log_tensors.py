from pathlib import Path

import pytest

from benchlens.logs import Log, read_dump


def captured(name):
    return Log((Path(__file__).parent / "captured" / f"stats_{name}.log").read_bytes())


def chain(*ranges):
    """Kernel n reads buffer n - 1 and writes buffer n, in the layout of mid-2024."""
    block = "[  {}_launch - k{} - buf{}  ]:\nMin value: {}\nMax value: {}\nDtype: float\n".format
    text = ""
    for n, written in enumerate(ranges):
        for phase, output in (("before", ("-nan", "-nan")), ("after", written)):
            text += (block(phase, n, n - 1, *ranges[n - 1]) if n else "") + block(phase, n, n, *output)
    return Log(text.encode())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aoti_nan", ("cpp_fused_log_1", "buf3", 178, True)),
        ("jit_nan", ("extern_kernels.addmm", "buf3", 99, False)),
        ("jit_inf", ("extern_kernels.addmm", "buf3", 99, False)),
        *((name, None) for name in ("aoti_healthy", "jit_healthy", "aoti_names_only")),
    ],
)
def test_origin_in_captured_logs(name, expected):
    origin = read_dump(captured(name)).origin
    assert (origin and (origin.kernel, origin.buffer, origin.line, origin.certain)) == expected


@pytest.mark.parametrize(
    ("ranges", "kernel"),
    [
        ([("-inf", 0), (0, 1)], None),
        ([(0, "inf"), (0, 1)], None),
        ([("-inf", 0), (0, 1), ("nan", "nan")], "k2"),
        ([(0, 1), (0, "inf"), ("nan", "nan")], "k1"),
    ],
)
def test_only_an_infinity_that_does_harm_is_an_origin(ranges, kernel):
    origin = read_dump(chain(*ranges)).origin
    assert (origin and origin.kernel) == kernel


def test_unwritten_buffers_are_no_divergence():
    found = read_dump(captured("aoti_healthy"), captured("aoti_nan")).divergence
    assert (found.launch, found.buffer, found.line_a, found.line_b) == (4, "buf3", 177, 178)
    assert read_dump(captured("aoti_nan"), captured("aoti_nan")).divergence is None


def test_old_jit_prints_the_mean_in_place_of_the_dtype():
    tensors = read_dump(Log(b"inductor: after_launch - k - buf0\nDtype:  0.5\nMean:  0.5\n")).tensors
    assert tensors[["dtype", "mean"]].to_numpy().tolist() == [["", 0.5]]


def test_the_kernel_that_never_returned():
    found = read_dump(Log(b"[ before_launch: k ]\n[ after_launch: k ]\n[ before_launch: k ]\n")).unfinished
    assert (found.launch, found.kernel, found.line) == (2, "k", 3)
