"""Bytes into text, for every file that a user gives."""

import charset_normalizer

# Those of Unix tools, PowerShell and Excel, likeliest first: a file with one accent fits dozens of others.
# Any bytes are Latin-1, so there is always an answer.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    """Return the text without its byte order mark. Line ends stay as they are."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, steps=1, chunk_size=16, preemptive_behaviour=False
    )
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
