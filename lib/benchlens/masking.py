"""Replace secrets with `***`. Logs, commands and environments are read through `masked`.

A secret is known by the name that it is given, as in `HF_TOKEN=...` or `--password ...`, or by its shape.
The patterns keep to what both RE2 and `re` understand: RE2 finds the few blocks of a log that need `re`.
"""

import json
import re
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MASK = "***"

_BLOCK_BYTES = 1024
_COLOUR = r"(?:\x1b\[[\d;]*m)*"
_WORD_START = r"(?:\b|\x1b\[[\d;]*m|%3[AD]|\\n)"

# In a variable's name the word may stand anywhere, as in HF_TOKEN_READ. Other names end with it.
_PASSWORD = (
    r"(?:(?i:secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|account)[_-]?key"
    r"|authorization|cookie|webhook(?:_url)?)|(?:SECRET|PASSWORD|API_KEY|ACCESS_KEY)_[A-Z\d_]{1,40}|_PASS|_PWD)"
)
_ACCESS_TOKEN = r"(?:TOKEN|-token|(?i:(?:auth|access|api|hf|hub)_?token))"
# These words also name pieces of text and keys of caches, so their value must look like a secret too.
_TOKEN = r"(?:(?i:token|[_-]auth)|TOKEN_[A-Z\d_]{1,40}|_KEY|_PAT)"
_TOKEN_VALUE = r"(?:[A-Za-z_][\w.~+/=:|-]{7,}|\d[\d-]*[A-Za-z:][\w.~+/=:|-]{7,}|\d{16,})"
_HARMLESS_NAME = re.compile(
    r"(?i)(?:(?:^|[\W_])(?:bos|eos|pad|unk|sep|cls|mask|stop|per|first|next|last|unexpected)[ _-]?token"
    r"|(?:cache|sort|dispatch|public)_key|_(?:file|path|dir|name))$"
)
_HARMLESS_VALUE = re.compile(r"(?i)(?:true|false|none|null|\$\{?[a-z_]+\}?|\$[{(].*|\*+|[{\[(]+)[,)}\]]*$")

_QUOTE = r"""(?:\\?["'])?"""
_GIVEN = rf"{_QUOTE}{_COLOUR}\]?(?:=| = | ?:[ \t]*){_COLOUR}"
_FLAG = r"--(?:\w[\w-]{0,40})?"
_AFTER_FLAG = rf"""(?: +|["'], ?){_COLOUR}"""
_VALUE = r"""(?:\\?"[^"\s][^"\r\n]*"?|'[^'\s][^'\r\n]*'?|[^\s"'\x1b=-][^\s"'\x1b]*)"""
_SCHEME = r"(?:(?i:bearer|basic|token) +)?"
_SHAPES = (
    r"(?:hf|api_org)_[A-Za-z\d]{30,}|gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z\d]{16}\b|AIza[\w-]{35}|ya29\.[\w-]{20,}|xox[a-z]-[\w-]{10,}|xapp-\d-[\w-]{10,}",
    r"sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|pypi-AgE[\w-]{20,}|npm_[A-Za-z\d]{36}",
    r"(?:dckr_pat_|nvapi-|bkua_|wandb_v1_)[\w-]{20,}|eyJ[\w-]{8,1000}\.eyJ[\w-]{8,}\.[\w-]*",
)
# Each rule has two groups: what introduces the secret, and the secret.
_BY_NAME = (
    r"((?i:cookie): +)([\w-]+=[^\r\n'\"]+)",
    rf"({_PASSWORD}{_GIVEN}{_SCHEME}|{_FLAG}{_PASSWORD}{_AFTER_FLAG})({_VALUE})",
    rf"""((?:{_ACCESS_TOKEN}{_GIVEN}|{_FLAG}token{_AFTER_FLAG}){_QUOTE})([A-Za-z][^\s"'\\\x1b]*)""",
    rf"((?:{_TOKEN}{_GIVEN}|{_FLAG}{_TOKEN}{_AFTER_FLAG}){_QUOTE})({_TOKEN_VALUE})",
)
_BY_SHAPE = (
    r"(://[^\s/:@]{0,200}:)([^\s/]{1,1000})@",
    r"(https?://)([\w-]{20,200})@",
    r"([?&](?i:sig|key|token|[\w-]{0,20}(?:signature|credential|[_-]token))=)([\w%.~+/=-]+)",
    r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|\.office\.com/webhook\w*/)([\w/@-]+)",
    r"(\bcurl [^\r\n]{0,200}?(?:-u|--user) ?['\"]?[\w.@-]+:| login [^\r\n]{0,200}?-p +)([^\s'\"]+)",
    r"(\bwandb login +|\bBearer +)([\w.~+/=-]{16,})",
    rf"({_WORD_START})({'|'.join(_SHAPES)})",
)
_ANY_RULE = "|".join(_BY_NAME + _BY_SHAPE)
# The limits on lengths keep `re` quick. RE2 needs none, and takes ten times as long to compile them.
_SUSPECT = re.sub(r"(\{\d+,)\d+\}", r"\1}", _ANY_RULE)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY(?:(?!-----END).){0,8000}", re.DOTALL)
_BASE64 = re.compile(rb"[A-Za-z\d+/]{16,}=*|[A-Za-z\d+/]+=+")


def masked(text: str, name: str = "") -> str:
    """Return the text without its secrets. Give `name` for the value of a variable, a setting or a flag."""
    named = f'{name}="{text}"'
    if name and _masked_text(named).startswith(f'{name}="{MASK}'):
        return MASK
    return masked_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def masked_rows(rows: pa.Table) -> pa.Table:
    """Mask the `detail` and `params` of a table that has either, looking at each distinct text once."""
    for name, mask in (("detail", masked), ("params", masked_params)):
        given = rows[name].unique().to_pylist() if name in rows.column_names else []
        if masked(together := "\n".join(given)) != together:
            index = pc.index_in(rows[name].cast(pa.string()), pa.array(given))
            rows = rows.set_column(
                rows.column_names.index(name), name, pa.array(map(mask, given)).take(index)
            )
    return rows


def masked_params(params: str) -> str:
    """Mask each setting apart, so that the whole stays JSON."""
    if (safe := masked(params)) == params:
        return params
    with suppress(ValueError, AttributeError):  # params can be set to any text
        settings = {
            name: value if (text := masked(str(value), name)) == str(value) else text
            for name, value in json.loads(params).items()
        }
        return json.dumps(settings, separators=(",", ":"))
    return safe


def masked_bytes(data: bytes) -> bytes:
    """Do the same for a whole file. Each line keeps its number, and a file with no secret is not copied."""
    data = _PRIVATE_KEY.sub(lambda key: _BASE64.sub(MASK.encode(), key[0]), data)
    edges = [0]
    while edges[-1] < len(data):
        edges.append(data.find(b"\n", edges[-1] + _BLOCK_BYTES) + 1 or len(data))
    if len(data) <= _BLOCK_BYTES:  # compiling for RE2 would take longer than the search
        return _masked_block(data)
    buffers = [None, pa.py_buffer(np.array(edges, np.int64)), pa.py_buffer(data)]
    blocks = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)
    suspect = pc.match_substring_regex(blocks, _SUSPECT).to_pylist()
    if not any(suspect):
        return data
    pieces = (memoryview(data)[start:stop] for start, stop in pairwise(edges))
    return b"".join(
        _masked_block(bytes(one)) if hit else one for one, hit in zip(pieces, suspect, strict=True)
    )


def _masked_block(block: bytes) -> bytes:
    return _masked_text(block.decode("latin-1")).encode("latin-1")  # every byte comes back as it was


def _masked_text(text: str) -> str:
    return re.sub(_ANY_RULE, _without_secret, text, flags=re.ASCII)


def _without_secret(match: re.Match[str]) -> str:
    group = match.lastindex or 0
    start, end = match.span(group)
    value = match[group].strip("\\\"'")
    name = match.string[max(match.start() - 20, 0) : start].rstrip("\\\"'=: ")
    by_name = group <= 2 * len(_BY_NAME)
    if _HARMLESS_VALUE.match(value) or (by_name and _HARMLESS_NAME.search(name)):
        return match[0]
    if value == match[group]:  # unquoted, so a mark at its end belongs to the line
        value = value.rstrip(",;)}")
    hidden = match[group].replace(value or match[group], MASK, 1)
    return match[group - 1] + hidden + match.string[end : match.end()]
