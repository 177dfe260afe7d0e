"""Logs with no banner and no CI error line. `>` marks the line that should be blamed."""

import random
from textwrap import indent

import pytest
from log_kit import BECAUSE, LAUNCH, NO_MODULE, STEP, TRACE, A, read

from benchlens.logs import Log

RUNTIME = "E 00:00:00.100000 executorch:"
CRASH = "01-05 03:00:00.120  71  71 E AndroidRuntime: "
NO_SOURCE = 'Traceback (most recent call last):\n  File "<string>", line 1, in <module>'
ENGINE, WORKER = "(Engine pid=7) ", "(Worker_TP0 pid=8) "
LOGGED, CANDIDATE = "E0105 03:00:00.1 7 torch/x.py:1] ", "No valid triton configs"
COMPILATION = "triton.compiler.errors.CompilationError: at 1:0:"


def behind(prefix, *lines):
    return "\n".join(
        f">{prefix}{line[1:]}" if line[:1] == ">" else prefix + line for line in "\n".join(lines).split("\n")
    )


CAUGHT = 'Traceback (most recent call last):\n  File "a.py", line 8, in run'
POLL = "curl: (7) Failed to connect to 127.0.0.1 port 8000 after 0 ms: Connection refused"
FAILED = {
    "a server that never came up": ([f">{POLL}", POLL], "unclassified"),
    "pytest's own margin": (
        [
            ">E       IndexError: list index out of range",
            "FAILED t.py::test_a - Index...",
            "1 failed, 3 passed",
        ],
        "Index out of range",
    ),
    "training that diverged": (["step 3 | loss 9e+09", ">step 4 | loss inf"], "NaN or infinity"),
    "a server's error behind its client's": (
        [
            CAUGHT,
            ">IndexError: index out of range in self",
            "curl: (22) The requested URL returned error: 500",
        ],
        "Index out of range",
    ),
    "a script's own gate": (["mlp 1.0 ms ok", ">vit 9.0 ms REGRESSED"], "unclassified"),
    "a script that died before the next one's result": (
        [CAUGHT.replace("in run", "in <module>"), ">KeyError: 1", "latency: 3 ms"],
        "unclassified",
    ),
    "a caught exception that a loop calls a failure": (
        [CAUGHT, ">KeyError: 1", "vit failed", "bert latency: 3 ms"],
        "unclassified",
    ),
    "a progress bar is no result": ([CAUGHT, ">KeyError: 1", "9/9 [00:01, 8.1 examples/s]"], "unclassified"),
    "a worker's error, relayed twice": (
        [
            behind(f"{WORKER}WARNING 01-05 03:00:00 [ops.py:1] ", TRACE, NO_MODULE),
            behind(f"{WORKER}ERROR 01-05 03:00:01 [run.py:9] ", "Could not start.", TRACE, ">KeyError: 'w'"),
            behind(f"{ENGINE}ERROR 01-05 03:00:02 [core.py:5] ", TRACE, "Exception: no worker"),
            behind(ENGINE, TRACE, "Exception: no worker"),
            *(TRACE, "RuntimeError: no engine"),
        ],
        "unclassified",
    ),
    "a parent that only points upwards": (
        [TRACE, ">KeyError: 'w'", TRACE, "RuntimeError: Start-up failed. See root cause above."],
        "unclassified",
    ),
    "a parent whose pipe closes": ([TRACE, ">KeyError: 'w'", TRACE, "EOFError"], "unclassified"),
    "the compiler's line before Inductor's": (
        [">/bin/ld: cannot find -lcuda", TRACE, "torch._inductor.exc.InductorError: CalledProcessError: gcc"],
        "Build failed",
    ),
    "the rank that died first": (
        [
            behind("[rank1]: ", TRACE, ">KeyError: 'w'"),
            behind("[rank0]: ", TRACE, "RuntimeError: NCCL error"),
        ],
        "unclassified",
    ),
    "a rank's last exception": (
        [TRACE, NO_MODULE, behind("[rank0]: ", TRACE, NO_MODULE, "going on", TRACE, ">KeyError: 'w'")],
        "unclassified",
    ),
    "triton's reason in the chain": (
        [TRACE, ">AssertionError: no fp8", *[BECAUSE, TRACE, COMPILATION, "def f(x):", "^"] * 2],
        "Triton kernel does not build",
    ),
    "triton's reason as plain words": (
        [TRACE, COMPILATION, "def f(x):", "    ^", ">Both operands must have one type"],
        "Triton kernel does not build",
    ),
    "the compiler's line before its module": (
        [
            ">k.py:9:4: error: operand #1 does not dominate this use",
            *["  %0 = tt.load %a"] * 200,
            "k.py:1:0: error: Failures have been detected while processing an MLIR pass pipeline",
            behind(LOGGED, "Triton compilation failed: k", "def k(x):"),
            *(TRACE, "RuntimeError: PassManager::run failed"),
        ],
        "Triton kernel does not build",
    ),
    "a run that died, though the next one went well": (
        [
            f">{RUNTIME}util.h:2] Check failed (a == b)",
            f"{RUNTIME}runner.cpp:9] Execution of method forward failed with status 0x12",
            "I 00:00:00.9 executorch:runner.cpp:3] Model executed successfully.",
        ],
        "Kernel refused its arguments",
    ),
    "an uncaught exception, though the next process trains": (
        [NO_SOURCE, ">KeyError: 1", "step 1 loss 2.5"],
        "unclassified",
    ),
    "a logged error that nothing follows": (
        ["step 1 loss 2.5", behind(LOGGED, TRACE, f">RuntimeError: {CANDIDATE}")],
        "Triton kernel does not build",
    ),
    "unknown exception": ([TRACE, ">Oops: never seen before"], "unclassified"),
    "innermost exception": (
        [TRACE, ">ValueError: why", BECAUSE, TRACE, "RuntimeError: outer"],
        "unclassified",
    ),
    "a traceback that pip quotes": (
        [
            "Processing ./executorch",
            indent(TRACE, " " * 6),
            f">      {NO_MODULE}",
            "      [end of output]",
            "error: metadata-generation-failed",
        ],
        "Missing dependency",
    ),
    "a quoted chain whose frames have no source": (
        [
            "Running the code generator",
            indent(NO_SOURCE, "  "),
            ">  Oops: why",
            indent(f"{BECAUSE}\n{NO_SOURCE}\nRuntimeError: outer", "  "),
        ],
        "unclassified",
    ),
    "a member of an exception group": (
        [
            "Starting the workers",
            "  + Exception Group Traceback (most recent call last):",
            '  |   File "run.py", line 1, in f',
            "  | ExceptionGroup: two tasks (1 sub-exception)",
            "  +-+---------------- 1 ----------------",
            indent(TRACE, "    | "),
            f">    | {NO_MODULE}",
            "    +------------------------------------",
        ],
        "Missing dependency",
    ),
    "traceback cut off": ([">Traceback (most recent call last):", '  File "x.py", line 1'], "unclassified"),
    "only a child's status": ([TRACE, ">subprocess.CalledProcessError: Command 'x' failed"], "unclassified"),
    "child's own message": (
        [">ops.cc:3:1: error: no such type", TRACE, "subprocess.CalledProcessError: Command 'cc' failed"],
        "Source does not compile",
    ),
    "compiler error in a build": (
        ["FAILED: a.o", ">a.cpp:1:2: error: expected ';'", "ninja: build stopped: subcommand failed."],
        "Source does not compile",
    ),
    "linker": (
        [">a.cpp:9: undefined reference to `f()'", "collect2: error: ld returned 1 exit status"],
        "Link error",
    ),
    "c++ exception": (
        ["terminate called after throwing an instance of 'E'", ">  what():  no", "Aborted (core dumped)"],
        "Native crash",
    ),
    "rust panic": ([">thread '<unnamed>' panicked at src/lib.rs:2:5:", "index out of bounds"], "Rust panic"),
    "java crash": (
        [f"{CRASH}FATAL EXCEPTION: main", f">{CRASH}java.lang.IllegalStateException: no model"],
        "Java exception",
    ),
    "first error of a burst": (
        [
            f">{RUNTIME}parser.cpp:5] Bad dim order",
            f"{RUNTIME}method.cpp:9] Init failed for backend B: 0x1",
            "F 00:00:00.2 executorch:result.h:1] In function CheckOk(), assert failed: hasValue_",
        ],
        "Model does not load",
    ),
    "device-side assertion": (
        [">k.cu:1: block: [0,0,0], thread: [1,0,0] Assertion `i < n` failed.", "Aborted (core dumped)"],
        "Device-side assertion",
    ),
    "AOTI's own message": (
        [
            ">Error: input_handles[0]: unmatched dtype",
            TRACE,
            "RuntimeError: run_func_(x) API call failed at runner.cpp, line 1",
        ],
        "AOTI model failed at run time",
    ),
    "error level of a logger": ([">[rank3]:[E105 03:00:00.1 Store.cpp:7] gone"], "unclassified"),
    "cmake's message": (["CMake Error at a.txt:1 (message):", ">  No toolchain file"], "Build failed"),
    "gradle's innermost reason": (
        [
            "[ +1 ms] * What went wrong:",
            "[ +2 ms] Execution failed for task ':app:link'.",
            "[      ] > A failure occurred while executing Link",
            ">[      ]    > Two files have one path",
        ],
        "Build failed",
    ),
    "triton's reason below the source": (
        ["triton.compiler.errors.CompilationError: at 1:0:", "def f(x):", "^", ">ValueError('no fp8 here')"],
        "Triton kernel does not build",
    ),
    "the import that the harness fell back to": (
        [
            TRACE,
            "ImportError: attempted relative import with no known parent package",
            "During handling of the above exception, another exception occurred:",
            TRACE,
            ">ImportError: cannot import name 'same'",
        ],
        "Missing dependency",
    ),
    "a complaint before a traceback that is cut off": (
        ["step 7", ">exporter: weights are corrupt", "", TRACE],
        "unclassified",
    ),
    "a runtime that logs errors as information": (
        [
            "I/RT(7): Model loaded",
            ">I/RT(7): Index 4 is out of range",
            "I/RT(7): Reading a tensor failed: 0x12",
            "I/RT(7): In function CheckOk(), assert failed: hasValue_",
        ],
        "Runtime check failed",
    ),
    "the harness's old word for a mismatch": ([A, ">INCORRECT", "1.250x p=0.00"], "Accuracy mismatch"),
    "unknown words at the end": (
        ["could not reach the cache", *["working"] * 5, ">tool: cannot open the plan", "  so it died", "bye"],
        "unclassified",
    ),
    "an unknown exception, by the code that raised it": (
        [
            TRACE,
            '  File "/site/torch/_inductor/ir.py", line 2, in g',
            "    g()",
            "    ^^^",
            ">KeyError: 'buf0'",
        ],
        "Error inside Inductor",
    ),
    "not by code that only called it": (
        [
            TRACE,
            '  File "/site/torch/_inductor/ir.py", line 2, in g',
            '  File "own.py", line 1',
            ">KeyError: 1",
        ],
        "unclassified",
    ),
    "a refusal that nothing follows": ([">[ERROR] QnnDsp <E> Failed to validate op add"], "unclassified"),
    "a crash right after a harmless warning": (
        [A, "WARNING:common:fp64 golden ref were not generated for a", ">Memory access fault by GPU node-2"],
        "GPU fault",
    ),
    "unknown words at the end of a model's run": (
        [A, ">driver: the queue cannot be drained"],
        "unclassified",
    ),
    "the last of a chain of reasons": (
        ["error: no build", "caused by: no reply", ">caused by: eof"],
        "unclassified",
    ),
    "copied from the browser": (
        [">The tool is too new", "Error: Process completed with exit code 1."],
        "unclassified",
    ),
    "a kill, copied from the browser": (
        ["step 3", ">Error: Process completed with exit code 137."],
        "Process killed",
    ),
    "a message that begins on the next line": (
        [TRACE, "RuntimeError: ", ">Arguments are not valid."],
        "unclassified",
    ),
    "Dynamo's explanation": (
        [
            TRACE,
            "torch._dynamo.exc.TorchRuntimeError: RuntimeError when making fake tensor call",
            ">  Explanation: no",
        ],
        "Fake tensor error",
    ),
    "a thread that the main one waits for": (
        [
            TRACE,
            '  File "/lib/threading.py", line 9, in run',
            "    f()",
            ">KeyError: 1",
            TRACE,
            "_queue.Empty",
        ],
        "unclassified",
    ),
    "the rank that left, not the one that missed it": (
        [
            behind("[rank0]: ", TRACE, "RuntimeError: [gloo/pair.cc:5] Connection closed by peer"),
            f">{LOGGED}failed (exitcode: 1) local_rank: 1",
        ],
        "unclassified",
    ),
    "an exception as its repr": (
        ["Error in call to 'f':", ">KeyError('w')", "Set X=1 for a complete trace."],
        "unclassified",
    ),
    "a Python module's exception is not Java's": (
        [TRACE, ">json.decoder.JSONDecodeError: x"],
        "unclassified",
    ),
    "the shell's own error": (["+ echo", ">run.sh: line 4: DIR: unbound variable"], "unclassified"),
    "a test's output, not the summary": (
        [">error: device busy", *["-"] * 4, "The following tests FAILED:"],
        "unclassified",
    ),
    "a logged exception that only an epilogue follows": (
        ["ERROR:root:gave up", TRACE, ">KeyError: 1", "Job finished", "Done."],
        "unclassified",
    ),
    "an uncaught exception between a retry and a success": (
        ["ERROR:root:again", TRACE, NO_MODULE, "-", NO_SOURCE, ">KeyError: 1", "Uploaded successfully"],
        "unclassified",
    ),
    "a model that fails among others": (
        ["ERROR:root:b failed", TRACE, ">KeyError: 1", "c: latency 3 ms"],
        "unclassified",
    ),
    "an exception, not one that a notice quotes": (
        [f"2026-01-05 03:00:00,1 - run - INFO - {NO_MODULE}", TRACE, ">KeyError: 1"],
        "unclassified",
    ),
    "a failed test before a run that passes": (
        [">FAILED t.py::a - no", "1 failed", "3 passed"],
        "unclassified",
    ),
    "a mismatch before a timing": ([">Accuracy failed for key x", "latency: 3 ms"], "Accuracy mismatch"),
    "exit code swallowed": ([STEP, LAUNCH, TRACE, ">KeyError: 1", "Post job cleanup."], "unclassified"),
}
HEALTHY = {
    "an expected failure": ["XFAIL t.py::a - RuntimeError: no", "9 passed, 1 xfailed"],
    "a wait for a server": [POLL, POLL, "Successful requests: 8"],
    "a probe before a result": ["/bin/sh: 1: nvidia-smi: not found", "mean 12.5 ms +- 0.3"],
    "a rejected candidate": [
        f"Exception {CANDIDATE} for benchmark choice T",
        TRACE,
        f"RuntimeError: {CANDIDATE}",
    ],
    "a logged exception before training goes on": [
        behind(LOGGED, TRACE, f"RuntimeError: {CANDIDATE}"),
        "step: 1  loss: 2.5",
    ],
    "a check that fails in a run that succeeds": [
        f"{RUNTIME}util.h:2] Check failed (a == b)",
        "I 00:00:00.9 executorch:runner.cpp:3] Model executed successfully.",
    ],
    "a step that CI let pass": [STEP, TRACE, "KeyError: 1", STEP, A, "pass", "Post job cleanup."],
    "a warning's traceback": [
        f"W0105 03:00:00.1 7 torch/x.py:1] {line}" for line in [*TRACE.split("\n"), "KeyError: 1"]
    ],
    "errors before a result": [
        f"{RUNTIME}tokenizer.cpp:5] Not this format",
        'PyTorchObserver {"prompt_tokens":1}',
    ],
    "other apps in logcat": ["01-05 03:00:00.120  71  71 E WifiHAL: java.io.IOException: closed"],
    "chatter after a green job": [STEP, A, "pass", "error: could not lock a cache", "Post job cleanup."],
    "compiler warnings": ["a.cpp:1:2: warning: unused variable 'error'", "-- Performing Test X - Failed"],
    "a complaint before a success": ["could not reach the cache", "Successfully installed x"],
    "a complaint long before the end": ["could not reach the cache", *["working"] * 50],
    "a complaint in a step that CI let pass": [STEP, "could not reach the cache", "Post job cleanup."],
    "a complaint after a model's result": [A, "pass", "could not reach the cache"],
    "words of trouble that mean none": [
        "max error: 0.002",
        "0 failed",
        "error rate 2%",
        "failed requests: 0",
        "cc -Werror lib/error.c",
        "no errors",
    ],
    "a TORCH_TRACE file": [
        'V0105 03:00:00.1 7 torch/x.py:1] {"artifact": {}}',
        "\ttorch._dynamo.exc.Unsupported: x",
    ],
}
SURVIVED = {
    "a logged exception": [
        "ERROR:root:attempt 1 failed",
        NO_SOURCE,
        ">OSError: busy",
        "Uploaded successfully",
    ],
    "a retry": [NO_SOURCE, f">{NO_MODULE}", "Retrying without it", "throughput: 12.5"],
    "a warning's exception": ["WARNING no cache", TRACE, ">KeyError: 1", "P99 latency (ms): 81"],
    "an exception that a function caught": [CAUGHT, ">MemoryError", "largest batch: 256", "1423.5 img/s"],
    "an optional build": [">f.c:1:1: error: no such type", "Successfully built ops"],
    "a fallback": [">ERROR eager from here: BackendCompilerFailed", "latency: 3 ms"],
}


@pytest.mark.parametrize("case", SURVIVED)
def test_an_error_that_a_result_follows_leaves_only_a_doubt(case):
    lines = "\n".join(SURVIVED[case]).split("\n")
    found = read(*(line.removeprefix(">") for line in lines))
    assert (found.failures, lines[found.doubt - 1][0]) == ([], ">")


@pytest.mark.parametrize("case", FAILED)
def test_a_failure_is_found_at_its_first_telling_line(case):
    pieces, cause = FAILED[case]
    lines = "\n".join(pieces).split("\n")
    [marked] = [number for number, line in enumerate(lines, 1) if line.startswith(">")]
    [failure] = read(*(line.removeprefix(">") for line in lines)).failures
    assert (failure.line, failure.cause) == (marked, cause)


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_log_stays_green(case):
    assert read(*HEALTHY[case]).failures == []


@pytest.mark.parametrize(
    ("data", "word"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"\0" * 9000, "binary"),
        (random.Random(0).randbytes(5000), "binary"),
        ("Ошибка сборки\n".encode("utf-16"), ""),
        (b"\x1b[32mok\x1b[0m\n", ""),
    ],
    ids=range(6),
)
def test_what_is_not_a_log(data, word):
    assert Log(data).why_not_a_log().rpartition(" ")[2] == word
