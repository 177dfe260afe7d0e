"""Run a command beside a throwaway ClickHouse server: with_server.py LIBCHDB COMMAND...

The server is the HTTP listener of ClickHouse's embedded build, on loopback, with the accounts of users.xml.
The command finds its port in $CLICKHOUSE_TEST_PORT. `make test-clickhouse` fetches the library.
"""

import ctypes
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

USERS = Path(__file__).resolve().with_name("users.xml")
START_SECONDS, LIFETIME_SECONDS = 60, 3 * 3600
CRASH_LOG = "crash.log"


def listen(library: str, folder: Path, port: int) -> None:
    """The listener lives only while a query runs, so the query sleeps."""
    config = folder / "config.xml"
    config.write_text(f"<clickhouse><users_config>{escape(str(USERS))}</users_config></clickhouse>")
    options = {
        "config-file": config,
        "path": folder,
        "logger.log": folder / CRASH_LOG,
        "log-level": "fatal",
        "listen_host": "127.0.0.1",
        "http_port": port,
        "query": f"SYSTEM START LISTEN HTTP; SELECT sleepEachRow(1) FROM numbers({LIFETIME_SECONDS}) "
        "SETTINGS max_block_size = 1 FORMAT Null",
    }
    words = [b"clickhouse", *(f"--{name}={value}".encode() for name, value in options.items())]
    engine = ctypes.CDLL(library)
    engine.chdb_query_cmdline.restype = ctypes.c_void_p
    engine.chdb_result_error.restype = ctypes.c_char_p
    result = engine.chdb_query_cmdline(len(words), (ctypes.c_char_p * len(words))(*words))
    sys.exit(f"ClickHouse stopped: {engine.chdb_result_error(ctypes.c_void_p(result))}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main(library: str, *command: str) -> int:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with TemporaryDirectory(prefix="clickhouse-") as folder:
        server = multiprocessing.Process(
            target=listen, args=(str(Path(library).resolve()), Path(folder), port)
        )
        server.start()
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if not server.is_alive() or time.monotonic() > deadline:
                    sys.exit("ClickHouse did not start.")
                time.sleep(0.1)
            code = subprocess.call(command, env=os.environ | {"CLICKHOUSE_TEST_PORT": str(port)})
            if crash := Path(folder, CRASH_LOG).read_text(errors="replace"):
                print(f"The ClickHouse test server crashed:\n{crash}", file=sys.stderr)
            return code
        finally:
            server.kill()
            server.join()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
