"""One way to print a result: a short table, as text in a terminal and as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from html import escape
from textwrap import fill

MOST_ROWS = 30  # about one screen
WIDTH = 88  # of a note, in characters: it fits a notebook's cell


@dataclass(frozen=True)
class Table:
    """A title, a header, rows whose first cell is a name, and closing notes."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        lines = [[_one_line(cell) for cell in row] for row in self._shown() if row]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = [
            "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in lines
        ]
        # An indented note is code, which must stay on one line to be copied.
        notes = [
            note if note.startswith(" ") else fill(note, WIDTH)
            for note in map(_one_line, self.notes)
        ]
        return "\n".join([_one_line(self.title), *body, *notes])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            inner = "".join(
                f'<{tag} style="padding: 0.1em 0.7em; text-align: {"right" if k else "left"}">'
                f"{escape(cell)}</{tag}>"
                for k, cell in enumerate(cells)
            )
            return f"<tr>{inner}</tr>"

        header, *body = self._shown()
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep MathJax from typesetting a column name that holds dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"<table><thead>{row('th', header)}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in body)}</tbody></table>{notes}</div>"
        )

    def _shown(self) -> list[Sequence[str]]:
        if len(self.rows) <= MOST_ROWS:
            return [self.header, *self.rows]
        end = MOST_ROWS // 3
        gap = [f"({len(self.rows) - 2 * end:,} more)", *["..."] * (len(self.header) - 1)]
        return [self.header, *self.rows[:end], gap, *self.rows[-end:]]


class Printable(ABC):
    """A result that prints as its table."""

    @abstractmethod
    def _table(self) -> Table: ...

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def listing(items: Sequence[str], most: int = 12) -> str:
    """``a, b and c`` for a message, cut short after ``most`` items."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the most similar of the names, or nothing if none is similar."""
    folded = {each.casefold(): each for each in names}
    found = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    return f" Did you mean {folded[found[0]]!r}?" if found else ""


def counted(number: int, noun: str) -> str:
    """``1 row`` or ``2,000 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
