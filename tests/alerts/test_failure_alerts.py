import tomllib

from alert_kit import FAILS, ISSUE, only, snapshot, watch
from benchlens.alerts import act, log_excerpt
from benchlens.alerts.messages.alert_text import issue_text
from benchlens.settings import Settings
from helpers import ACCURACY, accuracy_csv, add_night, add_series, phone, phone_failure

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {} MiB"
NO_MODULE = "ModuleNotFoundError: No module named 'einops'"
LAUNCH = (
    "+ python benchmarks/dynamo/torchbench.py --accuracy --training --amp --backend inductor --device cuda"
)


def log_of(errors):
    sections = [
        f"cuda train {model}\nTraceback (most recent call last):\n{error}\nfail_to_run"
        for model, error in errors.items()
    ]
    return "\n".join([f"{LAUNCH} --output {ACCURACY}", *sections, ""])


def break_models(bench, root, errors, *, with_log=True):
    add_night(bench, root, 0, {ACCURACY: accuracy_csv(**dict.fromkeys(errors, "pass"))})
    files = {ACCURACY: accuracy_csv(**dict.fromkeys(errors, "fail_to_run"))}
    add_night(bench, root, 1, files | ({"job.log": log_of(errors)} if with_log else {}))


def test_a_lasting_failure_is_open_and_a_single_one_has_recovered(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [None, 1, FAILS, FAILS, FAILS], "B": [None, 1, FAILS, 1, 1]})
    alert = only(watch(tmp_path).open)
    assert (alert.kind, alert.models, alert.last_good, alert.first_bad) == ("failure", ["A"], "c1", "c2")
    assert (alert.confirmed, alert.bad_runs, alert.status) == (True, 3, "for 2 days")
    assert list(alert.members["model"]) == ["A"]


def test_a_failure_that_ends_is_listed_as_recovered(bench, tmp_path):
    add_series(bench, tmp_path, {"B": [1, FAILS, FAILS, 1]})
    watched = watch(tmp_path)
    assert only(watched.recovered).id == only(watch(tmp_path, 2).open).id
    assert watched.recovered[0].status == "recovered 4 Jan 2026, after 2 days"
    assert watched.headline == "All clear: no open alerts; 1 alert recovered."


def test_forty_models_with_one_error_are_one_alert(bench, tmp_path):
    break_models(bench, tmp_path, {f"model_{n}": OUT_OF_MEMORY.format(20 + n) for n in range(40)})
    alert = only(watch(tmp_path).open)
    assert (len(alert.models), alert.cause) == (40, "Out of GPU memory")
    assert alert.title == "40 models fail the accuracy run"


def test_two_errors_on_one_commit_are_two_alerts_with_their_own_evidence(bench, tmp_path):
    break_models(
        bench, tmp_path, {"a": OUT_OF_MEMORY.format(1), "b": OUT_OF_MEMORY.format(2), "c": NO_MODULE}
    )
    memory, module = watch(tmp_path).open
    assert (memory.models, module.models) == (["a", "b"], ["c"])
    assert module.command.endswith("--only c")
    assert not module.command_reconstructed
    excerpt = log_excerpt(snapshot(tmp_path), module)
    assert {line.number: line.text for line in excerpt}[module.line] == NO_MODULE
    assert NO_MODULE in issue_text(module, Settings(), excerpt)


def test_without_a_log_the_producers_word_is_the_cause_and_the_command_is_marked(bench, tmp_path):
    break_models(bench, tmp_path, {"a": ""}, with_log=False)
    alert = only(watch(tmp_path).open)
    assert (alert.cause, alert.command_reconstructed) == ("fail_to_run", True)
    assert "--accuracy" in alert.command
    assert log_excerpt(snapshot(tmp_path), alert) == []


def test_a_note_follows_its_alert_when_a_late_log_tells_the_cause(bench, tmp_path):
    break_models(bench, tmp_path, {"a": NO_MODULE}, with_log=False)
    act(snapshot(tmp_path), only(watch(tmp_path).open).id, "acknowledge", "on-call")
    add_night(bench, tmp_path, 1, {"job.log": log_of({"a": NO_MODULE})})
    alert = only(watch(tmp_path).open)
    assert (alert.text, alert.state) == (NO_MODULE, "acknowledged")


def test_confirmation_takes_the_configured_number_of_runs(bench, configured, tmp_path):
    add_series(bench, tmp_path, {"A": [1, FAILS, FAILS, FAILS, FAILS]})
    statuses = [only(watch(tmp_path, night).open).status for night in (1, 2, 3)]
    assert statuses == ["new, unconfirmed", "newly confirmed", "for 2 days"]
    configured("[alerts]\nconfirm_after = 3")
    assert [only(watch(tmp_path, night).open).confirmed for night in (2, 3)] == [False, True]


def test_a_flaky_series_is_listed_apart_until_it_stays_broken(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1, FAILS, 1, 1, FAILS, 1, 1, FAILS, FAILS, FAILS]})
    watched = watch(tmp_path, 8)
    assert watched.open == []
    assert watched.flaky[["model", "failing"]].to_numpy().tolist() == [["A", True]]
    assert only(watch(tmp_path).open).first_bad == "c7"
    assert watch(tmp_path).flaky.empty


def test_a_model_that_never_passed_has_no_last_good_commit_and_ranks_low(bench, tmp_path):
    add_series(bench, tmp_path, {"old": [FAILS] * 3, "fresh": [1, 1, FAILS]})
    fresh, old = watch(tmp_path).open
    assert (fresh.models, old.last_good) == (["fresh"], None)
    assert old.title.endswith("never seen passing")


def test_a_weekly_config_joins_the_alert_that_the_daily_one_raised(bench, tmp_path):
    add_series(bench, tmp_path, {"A": [1] * 10 + [FAILS] * 5}, backend="daily")
    add_series(bench, tmp_path, {"A": [1, *[None] * 6, 1, *[None] * 6, FAILS]}, backend="weekly")
    alert = only(watch(tmp_path).open)
    assert (alert.id, alert.last_good, alert.first_bad) == (only(watch(tmp_path, 10).open).id, "c9", "c10")
    assert set(alert.members["backend"]) == {"daily", "weekly"}


def test_a_failed_pool_is_an_alert_on_its_phones(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3") + phone("mv2")})
    add_night(
        bench, tmp_path, 1, {"r.json": phone_failure("mv3", "samsung_galaxy_s22", "Android") + phone("mv2")}
    )
    assert list(only(watch(tmp_path).open).members["device"]) == ["Samsung Galaxy S22 5G"]


def test_a_branch_raises_no_alert(bench, tmp_path):
    add_night(bench, tmp_path, 0, {ACCURACY: accuracy_csv(a="pass")})
    add_night(bench, tmp_path, 1, {ACCURACY: accuracy_csv(a="fail_accuracy")}, branch="try")
    assert watch(tmp_path).alerts == []


def test_the_offered_entry_disables_just_the_broken_series_and_ends_the_alert(bench, configured, tmp_path):
    name = 'we"ird'
    add_series(bench, tmp_path, {name: [1] + [FAILS] * 8, "other": [1] * 10}, backend="qnn")
    add_series(bench, tmp_path, {name: [1] * 10}, backend="xnnpack")
    assert only(watch(tmp_path, 3).open).disable_entry == ""
    entry = act(snapshot(tmp_path), only(watch(tmp_path).open).id, "note", "me", issue=ISSUE).disable_entry
    wanted = {"project": "benchmarks", "model": name, "backend": "qnn", "issue": ISSUE}
    assert tomllib.loads(entry) == {"disabled": [wanted]}

    configured(entry)
    assert only(watch(tmp_path, 8).disabled).status == "still reports"
    assert only(watch(tmp_path, 8).open).models == [name]
    watched = watch(tmp_path)
    assert watched.open == []
    assert (only(watched.disabled).issue, watched.disabled[0].status) == (ISSUE, "no result for 1 day")
