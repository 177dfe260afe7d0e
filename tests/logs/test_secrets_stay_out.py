"""A store that holds made-up secrets unmasked, as one from before masking does, shows none of them."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from log_kit import LAUNCH, TRACE

import benchlens
from app_kit import show
from command_kit import run
from helpers import PERFORMANCE, add_night, mock_server, performance_csv

SECRET = "q7Zp2LmX9vB4nK8s"
ERROR = "RuntimeError: no reply from https://me:{}@example.com"


def log(fails):
    launch = f"+ HF_TOKEN={SECRET} {LAUNCH[2:].replace('inference', 'training')} --api-key {SECRET}"
    end = [f"Authorization: Bearer {SECRET}", TRACE, ERROR.format(SECRET), "warmup_failed"]
    lines = [f"{launch} --output {PERFORMANCE}", "cuda train a", "2.000x", "cuda train b"]
    return "\n".join([*lines, *(end if fails else ["2.000x"])])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("secrets")
    bench = benchlens.connect(root / "store")
    with pytest.MonkeyPatch.context() as before_masking:
        before_masking.setattr("benchlens.masking._masked_text", lambda text: text)
        before_masking.setattr("benchlens.logs.stored._code_digest", lambda: b"an earlier release")
        for night in range(12):
            is_bad = night >= 8
            results = performance_csv(a=1.0 if is_bad else 2.0, b=0 if is_bad else 2.0)
            variables = {
                "HF_TOKEN": f"{SECRET}{is_bad}",
                "INDEX": f"https://me:{SECRET}@v{is_bad:d}.example.com",
            }
            files = {PERFORMANCE: results, "job.log": log(is_bad)}
            add_night(bench, root, night, files, environment={"env": variables})
    assert any(SECRET in file.read_text() for file in (root / "store").glob("logs/*.json"))
    return root / "store"


@pytest.mark.parametrize(
    ("command", "shows"),
    [
        *((f"compare c7 c8 --format {form}", "***") for form in ("table", "markdown", "json")),
        *((f"explain c7 c8 --format {form}", "v1.example.com") for form in ("markdown", "json")),
        ("logs", ERROR.format("***")),
        ("logs --format csv", 'HF_TOKEN=""$HF_TOKEN""'),
        ("alerts --format json", ERROR.format("***")),
        ("export", "abs_latency"),
        ("runs list --format json", "c8"),
    ],
)
def test_no_command_prints_one(store, command, shows):
    result = run(*command.split(), "--store", store)
    assert shows in result.out.replace("\\*", "*")
    assert SECRET not in result.out + result.err


def test_no_issue_text_or_report_holds_one(store, tmp_path):
    alerts = run("alerts", "--store", store, "--format", "json").json
    issues = "".join(run("alerts", "--store", store, "--show", alert["id"]).out for alert in alerts)
    run("report", "--store", store, "--logs", "--out", tmp_path / "report.html")
    for text in issues, (tmp_path / "report.html").read_text():
        assert "Bearer ***" in text
        assert SECRET not in text


def test_no_message_holds_one(store, monkeypatch):
    posts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with mock_server(Webhook) as server:
        monkeypatch.setenv("BENCHLENS_WEBHOOK", f"http://127.0.0.1:{server.server_port}/")
        assert run("alerts", "--store", store, "--notify").code == 0
    assert posts
    assert SECRET not in str(posts)


@pytest.mark.parametrize("address", ["logs?commit=c8", "commits?base=c7&head=c8", "alerts", "overview"])
def test_no_page_shows_one(store, address):
    page = show(store, address)
    assert page.banners
    assert SECRET not in page.text + "".join(code.value for code in page.app.code)


def test_a_search_or_download_of_the_log_finds_none(store):
    [review] = benchlens.workspace.open_workspace(str(store), None, None, create=False).log_reviews("c8")
    text = review.logs[0].open()
    assert text.search(SECRET[:8]).tolist() == []
    assert text.data.decode() == log(fails=True).replace(SECRET, "***")


def test_stored_rows_and_skipped_lines_show_none(tmp_path):
    bench, params = benchlens.connect(tmp_path / "store"), f'"{{""api_key"":""{SECRET}"",""threads"":8}}"'
    with pytest.MonkeyPatch.context() as before_masking:
        before_masking.setattr("benchlens.masking._masked_text", lambda text: text)
        for night, result in enumerate(["1,ok,", f",failed,HF_TOKEN={SECRET} refused"]):
            text = f"model,metric,params,value,status,detail\na,latency(ms),{params},{result}\n"
            add_night(bench, tmp_path, night, {"r.csv": f"{text}b,latency(ms),,PASSWORD={SECRET},ok,\n"})
    assert SECRET.encode() in (tmp_path / "store" / "catalogue.sqlite").read_bytes()

    shown = '{"api_key":"***","threads":8}'
    for wanted in shown, {"threads": 8}:
        rows = bench.results(params=wanted)
        assert (list(rows["params"]), list(rows["detail"])) == ([shown] * 2, ["", "HF_TOKEN=*** refused"])
    for command in "export", "compare c0 c1 --format markdown":
        out = run(*command.split(), "--store", tmp_path / "store").out.replace("\\", "")
        assert ("HF_TOKEN=***" in out, SECRET in out) == (True, False)
    assert "PASSWORD=***" in out
