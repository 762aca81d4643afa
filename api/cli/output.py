"""The only way out to the terminal. Ledger text is anyone's, so no control character gets through."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# C0 and C1 controls, line and paragraph separators, direction overrides, and lone surrogates
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line, with each control character written as its escape."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def say(*lines: object) -> None:
    """Results go to standard output, one argument a line."""
    print("\n".join(map(printable, lines)), flush=True)


def warn(message: str) -> None:
    """Everything else goes to standard error. A message may have several lines."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def say_json(value: Any, *, indent: int | None = 2) -> None:
    """Pydantic models and dataclasses may stand anywhere in `value`."""
    from pydantic_core import to_jsonable_python

    text = json.dumps(to_jsonable_python(value), indent=indent, ensure_ascii=False)
    print(
        _UNPRINTABLE.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text),
        flush=True,
    )


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, right: Sequence[str] = ()) -> None:
    """Columns named in `right` are right-aligned. Into a pipe, nothing is wrapped or cut."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        table.add_column(Text(name), justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
