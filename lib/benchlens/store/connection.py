"""An address of ClickHouse and a connection to it, whose errors become messages with no password in them."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pyarrow as pa

from benchlens.errors import BenchlensError

LOWEST_VERSION = (24, 8)
_TOO_OLD = "Benchlens needs {}.{} or later.".format(*LOWEST_VERSION)
_SCHEMES = {"clickhouse": False, "clickhouses": True}  # whether it asks for TLS
_FORM = (
    "Write a ClickHouse address as clickhouse://user:password@host:port/database, or "
    "clickhouses://... for TLS. Percent-encode any of / ? # % [ ] in the password. "
    "The only option is ?folder=PATH."
)
_PARAMETER_BYTES = 128_000
_LONGEST_CAUSE = 400
_UNKNOWN_IDENTIFIER, _UNKNOWN_DATABASE, _READONLY, _ACCESS_DENIED = 47, 81, 164, 497  # ClickHouse's codes
_NO_LOG = logging.NullHandler()


class NotAllowedError(BenchlensError):
    """The account is read-only, or lacks a grant."""


@dataclass(frozen=True)
class Address:
    host: str
    port: int | None
    database: str
    user: str
    password: str = field(repr=False)
    secure: bool
    folder: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        """No error repeats any of `text`: in a malformed address, any part may be the password."""
        try:
            url = urlsplit(text.strip())
            port, options = url.port, dict(parse_qsl(url.query, strict_parsing=True))
        except ValueError:
            raise BenchlensError(_FORM) from None
        database, folder = url.path.strip("/"), options.pop("folder", "")
        named = url.scheme in _SCHEMES and re.fullmatch(r"[\w-]+", database)
        if not (named and url.hostname) or options or url.fragment:
            raise BenchlensError(_FORM)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        return cls(url.hostname, port, database, user, password, _SCHEMES[url.scheme], folder)

    def __str__(self) -> str:
        return f"{self.host}{f':{self.port}' if self.port else ''}/{self.database}"


class BoundList:
    """A list of any length as query parameters. A server refuses any one parameter of more than 128 KB."""

    def __init__(self, name: str, item_type: str, items: Sequence[Any]) -> None:
        longest = max((len(ascii(item)) for item in items), default=1)
        size = max(_PARAMETER_BYTES // (2 * longest + 2), 1)  # escaping at most doubles an item
        starts = range(0, max(len(items), 1), size)
        self.values = {f"{name}_{start}": list(items[start : start + size]) for start in starts}
        self._parts = [f"{{{key}:Array({item_type})}}" for key in self.values]

    def includes(self, expression: str) -> str:
        return f"({' OR '.join(f'{expression} IN {part}' for part in self._parts)})"


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        try:
            import clickhouse_connect
        except ImportError:
            raise BenchlensError(
                "ClickHouse needs a package that is not installed: pip install clickhouse-connect"
            ) from None
        logging.getLogger("clickhouse_connect").addHandler(_NO_LOG)  # its errors are raised too
        with self._explained(connecting=True):
            self._client = clickhouse_connect.get_client(
                host=address.host,
                port=address.port,
                username=address.user,
                password=address.password,
                database=address.database,
                secure=address.secure,
                autogenerate_session_id=False,  # a session allows one query at a time
            )
        version = self._client.server_version
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < LOWEST_VERSION:
            raise BenchlensError(f"ClickHouse at {address} is version {version}, and {_TOO_OLD}")

    def table(self, query: str, values: Mapping[str, Any] | None = None) -> pa.Table:
        with self._explained():
            return self._client.query_arrow(query, values, use_strings=True)

    def rows(self, query: str, values: Mapping[str, Any] | None = None) -> list[Any]:
        with self._explained():
            return list(self._client.query(query, values).result_rows)

    def command(self, query: str, values: Mapping[str, Any] | None = None) -> None:
        with self._explained():
            self._client.command(query, values)

    def insert(self, table: str, rows: pa.Table) -> None:
        """Return only when the rows can be read."""
        setting = self._client.server_settings.get("async_insert")
        settings = {"async_insert": 0} if setting and not setting.readonly else {}
        with self._explained():
            self._client.insert_arrow(table, rows, settings=settings)

    @contextmanager
    def _explained(self, *, connecting: bool = False) -> Iterator[None]:
        from clickhouse_connect.driver.exceptions import ClickHouseError

        try:
            yield
        except (ClickHouseError, OSError, pa.ArrowInvalid) as error:
            raise _explanation(self.address, error, connecting=connecting) from None


def _explanation(address: Address, error: Exception, *, connecting: bool) -> BenchlensError:
    cause, user = _without_password(address, str(error)), f"The ClickHouse user {address.user or 'default'!r}"
    if network_error := _network_error(error):
        reason = _without_password(address, network_error.strerror or str(network_error))
        return BenchlensError(
            f"Cannot reach ClickHouse at {address}: {reason}. Check that it is running, and that the "
            f"address names its {'HTTPS' if address.secure else 'HTTP'} port."
        )
    code = int(found[1]) if (found := re.search(r"\bCode: (\d+)", cause)) else None
    grant = re.search(r"grant ([A-Z][A-Z ]*[A-Z])\b.*? ON (\S+?)\.? ", cause)
    if code == _READONLY:
        return NotAllowedError(f"{user} is read-only, so nothing was changed in {address}.")
    if code == _ACCESS_DENIED and grant:
        return NotAllowedError(f"{user} lacks the grant {grant[1]} ON {grant[2]} at {address}.")
    if code == _UNKNOWN_DATABASE:
        return BenchlensError(f"The ClickHouse database {address} does not exist. Create it first.")
    if code == _UNKNOWN_IDENTIFIER and connecting:  # too old to answer the driver's first questions
        return BenchlensError(f"ClickHouse at {address} is too old: {_TOO_OLD}")
    cause = cause.rpartition("DB::Exception: ")[2].partition(" (for url ")[0]
    return BenchlensError(f"Cannot use ClickHouse at {address}: {cause[:_LONGEST_CAUSE]}")


def _network_error(error: BaseException | None) -> OSError | None:
    """Return the system's own error, from under the layers of the driver and of urllib3."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    return error


def _without_password(address: Address, text: str) -> str:
    if password := address.password:
        text = text.replace(quote(password, safe=""), "***").replace(password, "***")
    return " ".join(text.split())
