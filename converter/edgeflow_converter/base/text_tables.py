"""Names, columns and quantities for a terminal."""

from __future__ import annotations

from collections.abc import Sequence


def one_line(name: str) -> str:
    """A name from a file as it may be shown, with line breaks and control characters escaped.

    Otherwise a tensor called "y\\nparity passed" would print a line of its own.
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def printable(text: str) -> str:
    """Text that keeps its line breaks. The names in it must have been through `one_line`."""
    return "\n".join(one_line(line) for line in text.split("\n"))


def format_table(rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Indented, with the first `left` columns aligned to the left and the others to the right."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return "\n".join(lines)


def format_bytes(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} B"


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.1f} us"
