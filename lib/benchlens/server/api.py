"""The HTTP API: CI adds runs, and scripts ask what the command line would print."""

import hmac
import logging
import os
import zipfile
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from benchlens.errors import BenchlensError
from benchlens.hosting import current_host
from benchlens.render.json_text import json_text
from benchlens.workspace import LATEST, StoreChangedError, read_with_retries

MAX_UPLOAD_BYTES = 1 << 30

logger = logging.getLogger("benchlens")


async def answer(request: Request) -> Response:
    """Answer anything under /api in JSON, so that a script never takes a page or a redirect for success."""
    status, headers = 200, None
    try:
        body = await _dispatch(request)
    except HTTPException as error:
        status, body, headers = error.status_code, {"error": error.detail}, error.headers
    except StoreChangedError as error:
        status, body, headers = 503, {"error": str(error)}, {"Retry-After": "1"}
    except BenchlensError as error:
        status, body = 400, {"error": str(error)}
    except ClientDisconnect:
        status, body = 400, {"error": "The upload broke off."}
    except Exception:
        logger.exception("The API failed on %r.", request.url.path)
        status, body = 500, {"error": "Benchlens failed unexpectedly. The server's log has the cause."}
    return Response(await run_in_threadpool(json_text, body), status, headers, "application/json")


async def _dispatch(request: Request) -> Any:
    readers, name = {"compare": _compare, "alerts": _alerts}, request.path_params.get("name", "").strip("/")
    if name != "runs" and name not in readers:
        raise HTTPException(404, "The API has POST /api/runs, GET /api/compare and GET /api/alerts.")
    if request.method not in (allowed := ["GET", "HEAD"] if name in readers else ["POST"]):
        raise HTTPException(405, f"This route takes {allowed[0]}.", {"Allow": ", ".join(allowed)})
    if name in readers:
        return await run_in_threadpool(read_with_retries, lambda: readers[name](request))
    return await _add_run(request)


async def _add_run(request: Request) -> Any:
    host = await run_in_threadpool(current_host)
    _authorise(request, read_only=host.read_only)
    facts = {name: value for name, value in request.query_params.items() if name != "set"}
    series = dict(given.partition("=")[::2] for given in request.query_params.getlist("set"))
    bench = host.bench.reading(facts, series=series)
    with TemporaryDirectory(prefix="benchlens-") as folder:
        upload = await _receive(request, Path(folder), facts.get("commit"))
        return (await run_in_threadpool(bench.add, [upload])).to_dict()


def _compare(request: Request) -> Any:
    filters = _query(request, "base", "head", "convention")
    base, head, convention = (filters.pop(name, None) or None for name in ("base", "head", "convention"))
    return current_host().bench.compare_stored(base, head or LATEST, convention, **filters).to_dict()


def _alerts(request: Request) -> Any:
    bench = current_host().bench
    return bench.alerts_json(bench.watchlist(**_query(request)).listed())


def _query(request: Request, *single: str) -> dict[str, Any]:
    """A filter may be given several times."""
    query, single = request.query_params, (*single, "since", "until")
    return {name: query[name] if name in single else query.getlist(name) for name in query}


def _authorise(request: Request, *, read_only: bool) -> None:
    token = os.environ.get("BENCHLENS_TOKEN", "").strip()
    if not token:
        raise HTTPException(403, "Uploads are off: BENCHLENS_TOKEN is not set.")
    if read_only:
        raise HTTPException(403, "Uploads are off: the server is read-only.")
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        raise HTTPException(
            401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
        )


async def _receive(request: Request, folder: Path, commit: str | None) -> Path:
    """Save the body under a name that puts a repeated upload, or a commit's next shard, in the same run."""
    too_large = HTTPException(413, f"An upload may be {MAX_UPLOAD_BYTES >> 20} MB at most.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    digest, path = sha256(), folder / "body"
    with path.open("wb") as file:
        async for chunk in request.stream():
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > MAX_UPLOAD_BYTES:
                raise too_large
    if not zipfile.is_zipfile(path):
        raise BenchlensError("The body is not a zip. With curl, send it as --data-binary @artifacts.zip.")
    return path.rename(
        folder / f"upload-{(sha256(commit.encode()) if commit else digest).hexdigest()[:10]}.zip"
    )
