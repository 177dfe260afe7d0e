import random
import shutil

import pytest
from explain_kit import ETDUMP, causes, write

from benchlens.errors import BenchlensError

FILES = ["tinycnn.etdump", "inspector.tsv", "export.log", "tinycnn.pte"]


def only(tmp_path, *kept, head="head"):
    ignore = shutil.ignore_patterns(*(name for name in FILES if name not in kept))
    return [shutil.copytree(ETDUMP / side, tmp_path / side, ignore=ignore) for side in ("base", head)]


@pytest.mark.parametrize(
    ("kept", "detail"),
    [
        (["tinycnn.etdump"], " (now 2.14 ms a run)"),
        (["inspector.tsv"], " (now 2.13 ms a run)"),
        (["export.log"], ""),
        (FILES, " (now 2.14 ms a run; .pte 50,984 → 51,624 bytes)"),
    ],
)
def test_each_kind_of_file_shows_that_the_convolutions_left(bench, tmp_path, kept, detail):
    [one] = bench.explain(*only(tmp_path, *kept)).series
    assert causes(one) == [("delegation", "convolution")]
    assert one["summary"].startswith(f"The operator convolution left XNNPACK{detail};")


def test_a_second_run_has_no_cause(bench):
    [one] = bench.explain(ETDUMP / "base", ETDUMP / "again").series
    assert (one["causes"], one["operators"]) == ([], [])


def test_an_etdump_agrees_with_the_inspector(bench):
    [dump], [table] = (
        bench.explain(ETDUMP / "base" / name, ETDUMP / "head" / name).series for name in FILES[:2]
    )
    for one in (dump, table):
        totals = [sum(part[side] for part in one["time"]) for side in ("base_ms", "head_ms")]
        assert totals == pytest.approx([0.039063, 2.18292], abs=2e-6)  # its p50 of Method::execute
        assert (one["operators"][0]["name"], one["operators"][0]["head_calls"]) == ("convolution", 2)


def test_an_operator_that_is_new_to_the_model_did_not_leave(bench, tmp_path):
    base, head = only(tmp_path, "inspector.tsv")
    table = head / "inspector.tsv"
    table.chmod(0o644)
    table.write_text(table.read_text().replace("native_call_convolution", "native_call_cumsum"))
    assert bench.explain(base, head).summary.startswith("The operator cumsum now runs outside XNNPACK")


def test_a_program_that_grew_is_a_cause_on_every_device_of_its_backend(bench, tmp_path):
    def side(name, size, load):
        rows = (
            f"executorch,mv3,{backend},{device},model_load_time(ms),{load}\n"
            for backend in ("xnnpack_q8", "qnn_q8")
            for device in ("one", "two")
        )
        results = "project,model,backend,device,metric,value\n" + "".join(rows)
        return write(
            tmp_path / name, {"results.csv": results, "mv3_xnnpack_q8.pte": b"\0\0\0\0ET12".ljust(size)}
        )

    series = bench.explain(side("a", 1000, 10), side("b", 4000, 30)).series
    assert (
        sorted((one["backend"], cause["text"]) for one in series for cause in one["causes"])
        == [("xnnpack_q8", "The size of the .pte changed (1,000 → 4,000 bytes)")] * 2
    )


def test_a_damaged_etdump_is_read_or_refused_by_name(bench, tmp_path):
    whole, chance, refusals = (ETDUMP / "head" / FILES[0]).read_bytes(), random.Random(0), []
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(chance.choice([1, 30])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            bench.explain(
                ETDUMP / "base" / FILES[0], write(tmp_path, {"a.etdp": bytes(data)}) / "a.etdp"
            ).to_dict()
        except BenchlensError as error:
            refusals.append(str(error))
    assert refusals
    assert all("a.etdp" in refusal for refusal in refusals)
