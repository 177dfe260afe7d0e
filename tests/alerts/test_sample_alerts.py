from benchlens.alerts import watchlist
from benchlens.history import Selection


def test_the_samples_open_alerts_are_its_planted_stories(sample_host):
    watched = watchlist(sample_host.context.snapshot())
    assert sorted((alert.kind, min(alert.models), alert.confirmed) for alert in watched.open) == [
        ("failure", "XLNetLMHeadModel", True),
        ("failure", "beit_base_patch16_224", False),
        ("failure", "edsr", True),
        ("failure", "hf_Whisper", True),
        ("failure", "mobilebert", False),
        ("failure", "moco", True),
        ("regression", "BertForMaskedLM", True),
        ("regression", "hf_T5", True),
        ("regression", "ic4", True),
        ("regression", "resnet50", False),
    ]
    high = {min(alert.models) for alert in watched.open if alert.priority == "high"}
    assert high == {"XLNetLMHeadModel", "beit_base_patch16_224", "edsr", "hf_Whisper", "BertForMaskedLM"}
    assert watched.stopped == []
    on_phones = [one for one in watched.listed(everything=True) if one.project == "executorch"]
    assert [one.models for one in on_phones if one.kind == "regression"] == [["ic4"]]
    assert list(watched.flaky["model"]) == ["mobilevit_s"]
    assert len(watched.disabled) == 6


def test_a_filter_applies_to_the_disabled_list(sample_host):
    snapshot = sample_host.context.snapshot()
    assert watchlist(snapshot, Selection.of(suite="huggingface")).disabled == []
    assert len(watchlist(snapshot, Selection.of(project="executorch")).disabled) == 6
