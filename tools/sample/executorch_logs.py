"""ExecuTorch export and device farm logs, each in a failing and a healthy form."""

from sample import stories

LABEL = "Synthetic log from the Benchlens sample"
SLOW = ("+ bash", "INSTRUMENTATION_STATUS_CODE: 1")
_PACKAGES = "/Users/runner/miniconda/envs/ci/lib/python3.12/site-packages"
_FAILED_STEP = "##[error]Process completed with exit code 1."


def _export(model: str, backend: str, fails: bool) -> list[str]:
    program = f"{model}_{backend}.pte"
    start = [
        f"Complete job name: export-models ({model}, {backend}, apple_iphone_15) / macos-job",
        f"##[group]Exporting {backend} model: {model}",
        f"+ bash .ci/scripts/test_model.sh {model} cmake coreml",
        "Converting PyTorch Frontend ==> MIL Ops: 100%|██████████| 214/214 [00:01<00:00, 187.31 ops/s]",
        "Running MIL default pipeline: 100%|██████████| 89/89 [00:02<00:00, 41.06 passes/s]",
    ]
    upload = ["##[endgroup]", "##[group]Run actions/upload-artifact@v4", f"  path: {program}", "##[endgroup]"]
    if not fails:
        return [*start, f"Saved exported program to {program}", *upload, "Artifact upload finished"]
    return [
        *start,
        "Traceback (most recent call last):",
        '  File "examples/apple/coreml/scripts/export.py", line 212, in main',
        "    program = lowered.to_executorch(config=backend_config)",
        f'  File "{_PACKAGES}/executorch/exir/passes/__init__.py", line 431, in __call__',
        '    raise RuntimeError(f"Missing out variants: {missing}")',
        "RuntimeError: Missing out variants: {'aten::pixel_shuffle'}",
        _FAILED_STEP,
        *upload,
        f"##[error]No files were found with the provided path: {program}. No artifacts will be uploaded.",
    ]


def _crash(model: str, backend: str, fails: bool) -> list[str]:
    crash = [
        "F libc    : Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x7b40c3f000 in tid 9184",
        "INSTRUMENTATION_RESULT: shortMsg=Process crashed.",
        "[PyTorch] Marking the test suite as failed because the app crashed due to OOM!",
    ]
    return _on_android(model, backend, crash if fails else ["INSTRUMENTATION_STATUS_CODE: 0"])


def _load(model: str, backend: str, fails: bool) -> list[str]:
    errors = [
        "E ExecuTorch: Missing operator: [3] aten::_log_softmax.out",
        "E ExecuTorch: Loading of method forward failed with status 0x14",
    ]
    return _on_android(model, backend, [*(errors if fails else []), "INSTRUMENTATION_STATUS_CODE: 0"])


def _on_android(model: str, backend: str, outcome: list[str]) -> list[str]:
    return [
        "[DEVICEFARM] ########### Entering phase pre_test ###########",
        f"The benchmark config is {model}_{backend}",
        f"[DeviceFarm] adb push {model}_{backend}.pte /data/local/tmp/minibench",
        "[DEVICEFARM] ########### Entering phase test ###########",
        "[DeviceFarm] adb shell am instrument -w -r org.pytorch.minibench.test",
        "INSTRUMENTATION_STATUS_CODE: 1",
        *outcome,
        "[DEVICEFARM] ########### Entering phase post_test ###########",
    ]


WRITERS = {stories.EXPORT_FAILURE: _export, stories.DEVICE_FAILURE: _crash, stories.LOAD_FAILURE: _load}
