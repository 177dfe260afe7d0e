"""CSV as it comes back from a spreadsheet: any delimiter, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import NamedTuple

from benchlens.readers.limits import MB
from benchlens.readers.parsed import BadFileError, BadLine, Parsed

DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_HEADER = 20_000
_COMMENT = re.compile(r"#(?!\d)")  # but #123 is a pull request
_LONGEST_FOOTER = 5
_SUMMARY = re.compile(r"((grand )?totals?|geo ?mean|gmean|geometric mean|average)\W*", re.IGNORECASE)
_NAMES_IN_ANY_HEADER = frozenset({"dev", "name", "speedup", "accuracy", "model", "metric", "value"})
_SIGNS_OF_OTHER_LINES = ("#", "name", "value", "metric", "total", "mean", "average")
_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")

NumberedCells = tuple[int, list[str]]  # a line
Lines = list[NumberedCells]


class Header(NamedTuple):
    names: tuple[str, ...]
    delimiter: str
    line: int  # counted from 1; 0 for a file that has no header
    end: int  # where the text below it starts


def find_header(text: str, accepts: Callable[[Sequence[str]], bool]) -> Header | None:
    """Return the first line near the top whose column names are accepted."""
    for number, line in enumerate(islice(_LINE.finditer(text), _LINES_ABOVE_HEADER), 1):
        for delimiter in DELIMITERS:
            if delimiter not in line[1] or len(line[1]) > _LONGEST_HEADER:
                continue
            if accepts(names := _names(line[1], delimiter)):
                check_names(names, number)
                return Header(names, delimiter, number, line.end())
    return None


def check_names(names: Sequence[str], line: int | None = None) -> None:
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise BadFileError(f"the column {repeated!r} appears twice; remove or rename one", line)


def lines_below(text: str, header: Header, *, trim: bool = True) -> Iterator[NumberedCells]:
    """Yield the number and cells of each line that holds anything."""
    lines = chain.from_iterable(io.StringIO(piece, newline="") for piece in _pieces(text, header.end))
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=trim)
    number, unbalanced = header.line + 1, text.count('"', header.end) % 2
    for raw in reader:
        following = header.line + reader.line_num + 1
        if unbalanced and following > number + 1:
            raise BadFileError("a quotation mark is never closed", number)
        if any(cells := list(map(str.strip, raw)) if trim else raw):
            yield number, cells
        number = following


def _pieces(text: str, start: int) -> Iterator[str]:
    """Yield the text in whole lines, a megabyte at a time, so that a large file is never copied whole."""
    while start < len(text):
        end = text.find("\n", start + MB) + 1 or len(text)
        yield text[start:end]
        start = end


def tables_below(
    text: str, header: Header, accepts: Callable[[Sequence[str]], bool], parsed: Parsed, *, trim: bool = True
) -> Iterator[tuple[tuple[str, ...], Iterable[NumberedCells]]]:
    """Yield each header's names and the data below it. `cat` leaves several headers when it joins files.

    Comments and a footer of totals are passed over, and noted in `parsed`.
    """
    lines = lines_below(text, header, trim=trim)
    pieces = map(str.lower, _pieces(text, header.end))
    if not trim or not any(sign in piece for piece in pieces for sign in _SIGNS_OF_OTHER_LINES):
        yield header.names, lines
        return
    passed_over: list[int] = []
    for names, group in groupby(_data_lines(lines, header.names, passed_over), key=lambda found: found[0]):
        own = (line for _, line in group)
        if names == header.names or (accepts(names) and len(set(names) - {""}) == sum(map(bool, names))):
            yield names, own
        else:
            reason = "this line and those after it stand below a header that is not one of results"
            parsed.bad_lines.append(BadLine(next(own)[0], reason))
    if passed_over:
        numbers = ", ".join(map(str, sorted(passed_over)[:5])) + (", ..." if len(passed_over) > 5 else "")
        parsed.assumptions.append(f"comments and totals are passed over (line {numbers}).")


def mismatch(cells: Sequence[str], width: int) -> str:
    return f"the line has {len(cells)} fields where {width} are expected"


def unended_line(text: str) -> int | None:
    """Return the number of a last line that has no line end, and so may be cut inside its last cell."""
    return None if text.endswith(("\n", "\r", '"')) else max(text.count("\n"), text.count("\r")) + 1


def _data_lines(
    lines: Iterable[NumberedCells], names: tuple[str, ...], passed_over: list[int]
) -> Iterator[tuple[tuple[str, ...], NumberedCells]]:
    # A few lines named "total" or the like are a footer if they come last, and no such line was data before.
    held: Lines = []
    real_names: set[str] = set()
    has_data = False
    for number, cells in lines:
        first = cells[0] or next(filter(None, cells))
        if _is_header(cells):
            passed_over += [number for number, _ in held]
            names, held = tuple(map(column_name, cells)), []
        elif _COMMENT.match(first):
            passed_over.append(number)
        elif (
            (word := _summary_word(cells, names))
            and has_data
            and word not in real_names
            and len(held) < _LONGEST_FOOTER
        ):
            held.append((number, cells))
        else:
            has_data = True
            real_names.add(word)
            for line in held:
                real_names.update(line[1])
                yield names, line
            held.clear()
            yield names, (number, cells)
    passed_over += [number for number, _ in held]


def _is_header(cells: list[str]) -> bool:
    is_named = len(_NAMES_IN_ANY_HEADER.intersection(map(str.lower, cells))) >= 2
    return is_named and not any(re.match(r"[-+.]?\d", cell) for cell in cells)


def _summary_word(cells: list[str], names: tuple[str, ...]) -> str:
    """Return a word such as `Total` that stands first or in a model's place. A metric may be called so."""
    model = names.index("model") if "model" in names else names.index("name") if "name" in names else 1
    first = "" if names[:1] == ("metric",) else cells[0]
    return next(filter(_SUMMARY.fullmatch, (first, *cells[model : model + 1])), "")


@lru_cache(maxsize=1024)
def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lstrip("\ufeff#").strip().lower())


@lru_cache(maxsize=64)
def _names(line: str, delimiter: str) -> tuple[str, ...]:
    return tuple(map(column_name, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
