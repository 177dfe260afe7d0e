"""Bytes into text, for every file that a user gives."""

# Those of Unix tools, PowerShell and Excel, likeliest first: a file with one accent fits dozens of others.
# Any bytes are Latin-1, so there is always an answer.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    """Return the text without its byte order mark. Line ends stay as they are."""
    # A file that was cut inside a character is still UTF-8: it has more whole characters than broken ones.
    text = data.decode("utf-8-sig", errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    if beyond_ascii >= 2 * text.count("\ufffd") and b"\0" not in data[:4]:
        return text
    import charset_normalizer  # late: it is slow to load, and nearly all files are UTF-8

    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, steps=1, chunk_size=16, preemptive_behaviour=False
    )
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
