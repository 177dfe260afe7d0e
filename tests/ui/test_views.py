"""What each view says, run in this process. What needs a browser is in tests/browser."""

import json
import re

import pytest

from app_kit import show
from benchlens import labels
from helpers import PERFORMANCE, add_night, add_series, performance_csv

NOISE = [10, 10.1, 9.9] * 4


def test_an_empty_store_says_how_to_add_data_and_compares_files_privately(tmp_path, bench):
    shown = show(tmp_path / "store", "data")
    assert "no results yet" in shown.text
    for side, speedup in enumerate([2, 0]):
        content = performance_csv(a=speedup, b=2).encode()
        shown.app.file_uploader[side].set_value([(PERFORMANCE, content, "text/csv")]).run()
    assert "Regressed: 1 model newly fails" in shown.text
    assert bench.results().empty


def test_an_unknown_commit_gets_a_message_and_no_other_commit(sample_host):
    shown = show(sample_host, "commits?head=feedbeef")
    assert "no results for the commit 'feedbeef'" in shown.text
    assert list(shown.app.query_params) == ["head"]


def test_a_model_group_works_where_a_suite_does(sample_host):
    shown = show(sample_host, "?suite=blueberries")
    assert "inductor_dynamic blueberries" in shown.text
    listed = show(sample_host, "models?view=stability&suite=blueberries")
    assert "varies by" in show(sample_host, "models" + listed.links["llama"]).banners[-1][1]


@pytest.mark.parametrize(
    ("address", "unused"),
    [
        ("models?by=backend&backend=inductor_dynamic", ["Backend (not used)"]),
        ("data?view=coverage", ["Counting convention (not used)"]),
        ("commits", []),
    ],
)
def test_the_sidebar_marks_what_a_view_ignores(sample_host, address, unused):
    sidebar = show(sample_host, address).app.sidebar
    assert [
        control.label for control in [*sidebar.selectbox, *sidebar.multiselect] if control.disabled
    ] == unused


@pytest.mark.parametrize(
    ("project", "dimension"),
    [("inductor", column) for column in ("backend", "dtype", "mode", "device", "platform")]
    + [("executorch", column) for column in ("backend", "device", "platform", "os")],
)
def test_every_kind_of_difference_opens_on_configs_that_pair(sample_host, project, dimension):
    shown = show(sample_host, f"models?project={project}&by={dimension}")
    assert shown.app.selectbox(key="widget:by:0").value == dimension
    assert shown.tables["models"]


def test_configs_that_do_not_pair_say_what_else_differs(sample_host):
    shown = show(sample_host, "models?by=dtype&a=amp&b=bfloat16")
    assert "No model has lately run with both amp and bfloat16 in otherwise equal configs" in shown.text
    assert "also differ in: Mode" in shown.text
    assert shown.tables["models"]


@pytest.mark.parametrize(
    ("address", "outcome", "words"),
    [
        ("by=backend", "fixed", ["beit_base_patch16_224 inductor_aot_inductor", "NaN or infinity"]),
        (
            "by=backend&project=executorch&a=coreml_fp16&b=xnnpack_q8",
            "fixed",
            ["edsr coreml_fp16", "Fails to export"],
        ),
        ("by=backend&project=executorch&a=xnnpack_q8&b=coreml_fp16", "new_failure", ["edsr coreml_fp16"]),
    ],
)
def test_a_failure_of_either_side_has_its_own_config_cause_and_log(sample_host, address, outcome, words):
    shown = show(sample_host, f"models?{address}")
    assert all(part in shown.tables[outcome][0] for part in words), shown.tables
    assert words[0].split()[0] in show(sample_host, shown.links["Open log"]).text


def test_a_disabled_config_is_listed_once_and_opens_no_other(sample_host):
    shown = show(sample_host, "commits?project=executorch")
    assert shown.text.count("resnet50 qnn_q8") == 1
    assert "w2l" not in shown.links
    opened = show(sample_host, "models?project=executorch&open_model=resnet50&open_backend=qnn_q8")
    assert "resnet50 has no results with qnn_q8" in opened.banners[-1][1]


def test_the_ranking_opens_on_the_metric_with_the_worst_real_loss(tmp_path, bench):
    """Eager gets faster for one model. For the other, eager and compiled time both rise by 70%."""
    for night, (eager_faster, slower) in enumerate([("2,50", "2,50"), ("1.2,50", "2,85")]):
        text = f"dev,name,batch_size,speedup,abs_latency\ncuda,a,8,{eager_faster}\ncuda,b,8,{slower}\n"
        add_night(bench, tmp_path, night, {PERFORMANCE: text})
    first = show(tmp_path / "store", "models").tables["models"][0]
    assert first.startswith("b ")
    assert "+70.0% 50.0 ms 85.0 ms ▼ Regressed" in first


def test_a_series_that_fails_now_has_no_present_value(tmp_path, bench):
    worse = [*NOISE, *(value * 1.3 for value in NOISE)]
    add_series(bench, tmp_path, {"a": [*worse, *["failed"] * 12], "b": NOISE * 3})
    shown = show(tmp_path / "store", "models?view=since_start")
    assert "✕ Failing since 25 Jan 2026 13.0 ms on 24 Jan 2026" in shown.tables["since"][0]
    assert "as of 24 Jan 2026" in show(tmp_path / "store", "models" + shown.links["a"]).text


def test_a_model_that_broke_keeps_the_long_view_from_being_green(tmp_path, bench):
    add_series(bench, tmp_path, {"a": [*NOISE, "failed"], "b": [*NOISE, 10]})
    [(tone, words)] = show(tmp_path / "store", "models?view=since_start").banners
    assert (tone, "1 model passed earlier and now fails" in words) == ("warn", True)


def test_a_flaky_series_leads_the_stability_list(sample_host):
    assert "Flaky" in show(sample_host, "models?view=stability").tables["series"][0]


def test_a_long_list_says_how_much_it_shows_and_leads_to_the_rest(tmp_path, bench):
    add_series(bench, tmp_path, {f"m{number}": [10, "failed"] for number in range(30)} | {"ok": [1, 1]})
    shown = show(tmp_path / "store", "commits")
    assert "10 of 30 rows" in shown.text
    assert len(show(tmp_path / "store", "commits" + shown.links["Show 20 more"]).tables["new_failure"]) == 30


def test_means_by_config_have_units(sample_host):
    assert " ms " in show(sample_host, "commits?metric=abs_latency").tables["configs"][0]


def test_coverage_names_the_commit_and_what_it_lacks(sample_host):
    [gap] = show(sample_host, "data?view=coverage").tables["gaps"]
    assert gap.startswith("4bdcbe4 27 Nov 2026 No result: llama, mobilenet_v2, moco, nanogpt, resnet50")
    assert (
        "gaps" not in show(sample_host, "data?view=coverage&model=hf_T5").tables
    )  # it is in the other shard


def test_a_pivot_keeps_two_phones_of_one_make_apart(sample_host):
    [table] = show(sample_host, "data?view=pivot&project=executorch&rows=device").app.dataframe
    assert {"Apple iPhone 15 · iOS 17.4.1", "Apple iPhone 15 · iOS 18.0"} < set(table.value["device"])


def test_the_value_column_is_as_wide_as_its_longest_number(tmp_path, bench):
    add_series(bench, tmp_path, {f"m{number:03}": [1.5] for number in range(200)} | {"z": [123456789.125]})
    [table] = show(tmp_path / "store", "data").app.dataframe
    assert json.loads(table.proto.columns)["value"]["width"] > 6 * len("123456789.125")


def test_the_matrix_marks_as_many_configs_as_the_period_calls_worse(sample_host):
    shown = show(sample_host, "?against=week")
    assert f", {shown.text.count('▼ worse') - 1} worse" in shown.banners[0][1]  # the key has one more


def test_a_regression_on_the_main_branch_says_why_alerts_may_count_otherwise(sample_host):
    assert labels.WHY_COUNTS_DIFFER in show(sample_host, "commits").text
    assert labels.WHY_COUNTS_DIFFER not in show(sample_host, "commits?head=fuse-attention").text


@pytest.mark.parametrize("days", [("2026-12-01", "2026-12-12"), ("2026-12-10", "2026-12-20")])
def test_a_step_near_an_end_of_the_range_is_still_a_step(sample_host, days):
    shown = show(sample_host, "models?view=since_start&range=custom&from={}&to={}".format(*days))
    [row] = [row for row in shown.tables["since"] if row.startswith("BertForMaskedLM")]
    assert "Step on 11 Dec 2026" in row


def test_a_range_too_short_to_judge_says_so(tmp_path, bench):
    add_series(bench, tmp_path, {"a": [10, 10.1]})
    [(tone, words)] = show(tmp_path / "store", "models?view=since_start").banners
    assert (tone, "too few runs" in words) == ("warn", True)


def test_a_steady_rise_is_not_called_a_return_from_an_outlier(sample_host):
    shown = show(sample_host, "models?base=d3ebca4&head=48fb174&metric=abs_latency&q=hf_T5 inductor_dynamic")
    [row] = shown.tables["models"]
    assert "outlier" not in row


def test_a_weekly_config_is_not_called_new(sample_host):
    assert "29 not run at base" in show(sample_host, "commits").text


@pytest.mark.parametrize("view", ["difference", "since_start", "stability"])
def test_a_range_without_runs_gets_a_sentence(sample_host, view):
    query = f"view={view}&range=custom&from=2020-01-01&to=2020-01-02&open_model=hf_T5"
    assert show(sample_host, f"models?{query}").banners


def test_a_filter_of_numbers_that_gets_a_word_says_so_plainly(sample_host):
    [(_, words)] = show(sample_host, "data?with_attempt=abc").banners
    assert "abc" in words
    assert "[" not in words


def test_either_side_of_a_pair_opens_on_their_difference(sample_host):
    for backend in ("inductor_aot_inductor", "inductor_dynamic"):
        shown = show(sample_host, f"models?by=backend&open_model=hf_T5&open_backend={backend}")
        assert shown.banners[-1][1].startswith("▼ Worse: speedup")


@pytest.mark.parametrize(("spike", "scale"), [(2500, "log"), (12, None)])
def test_one_wild_run_does_not_flatten_a_models_chart(tmp_path, bench, spike, scale):
    add_series(bench, tmp_path, {"a": [*NOISE, spike, *NOISE, 17]})
    charts = show(tmp_path / "store", "models?view=stability&open_model=a").app.get("vega_lite_chart")
    assert json.loads(charts[0].proto.spec)["layer"][0]["encoding"]["y"]["scale"].get("type") == scale


def test_settings_are_shown_as_words(tmp_path, bench):
    for threads, latency in [(1, 20), (4, 10)]:
        add_series(bench, tmp_path, {"a": [latency] * 2}, params=json.dumps({"threads": threads}))
    shown = show(tmp_path / "store", "models?by=params&open_model=a")
    choices = [option for box in [*shown.app.selectbox, *shown.app.multiselect] for option in box.options]
    assert "threads=4" in choices
    assert "{" not in " ".join([*choices, show(tmp_path / "store", "").text])
    assert shown.tables["models"]


def test_a_log_that_shows_no_run_is_not_green(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2.0), "job.log": "hello\n"})
    [(tone, text)] = show(tmp_path / "store", "./logs").banners
    assert tone == "warn"
    assert "only errors and crashes were looked for" in text


def test_a_move_that_needs_a_rerun_is_listed_with_its_interval_under_a_neutral_banner(tmp_path, bench):
    add_series(bench, tmp_path, {"a": [*NOISE, 10.8], "b": [*NOISE, 10]})
    shown = show(tmp_path / "store", "commits")
    [row] = shown.tables["rerun"]
    assert (shown.banners[0][0], "changes" in shown.tables) == ("plain", False)
    assert re.match(r"a .*to run again \+\d\.\d% to \+\d+\.\d%", row)
    assert "Run it again" in show(tmp_path / "store", shown.links["a"]).banners[-1][1]


def test_what_did_not_run_stays_folded_and_says_how_much_is_unaccounted_for(tmp_path, bench):
    add_series(bench, tmp_path, {"a": [10, 10]}, backend="x")
    add_series(bench, tmp_path, {"a": [10]}, backend="y")
    shown = show(tmp_path / "store", "commits?base=c0&head=c1")
    assert [fold.label for fold in shown.app.expander] == ["Not run at head (1; 1 unaccounted for)"]
    assert "not_run" not in shown.tables


def test_an_interval_says_how_many_runs_it_rests_on(tmp_path, bench):
    for night, run, speedup in [(0, "1", 2), (1, "2", 1), (1, "3", 1.01)]:
        add_night(bench, tmp_path, night, {PERFORMANCE: performance_csv(a=speedup)}, run_id=run)
    assert "2 against 1 run" in show(tmp_path / "store", "commits").tables["changes"][0]
