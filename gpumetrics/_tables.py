"""Tables as text and as HTML, for the records that print as one."""

import html
from collections.abc import Iterable, Sequence

TableRows = Iterable[Sequence[object]]

_LEAST_P_VALUE = 1e-300
_EXACT_WHOLES = 2**53


def format_cell(cell: object) -> str:
    """Floats to four digits, but whole ones in full, as counts are."""
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.0f}" if cell.is_integer() and abs(cell) < _EXACT_WHOLES else f"{cell:.4g}"


def format_p_value(p_value: float) -> str:
    return f"<{_LEAST_P_VALUE:g}" if p_value < _LEAST_P_VALUE else format_cell(p_value)


def format_table(header: Sequence[str], rows: TableRows, names: int = 1) -> str:
    """The first `names` columns to the left, and the rest to the right."""
    lines = [list(header), *(list(map(format_cell, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [str.ljust] * names + [str.rjust] * (len(widths) - names)
    return "\n".join(
        "  ".join(side(cell, n) for side, cell, n in zip(sides, line, widths, strict=True)).rstrip()
        for line in lines
    )


def html_table(header: Sequence[str], rows: TableRows, names: int = 1) -> str:
    def line(cells: Sequence[object], tags: Iterable[str]) -> str:
        each = zip(tags, map(html_text, cells), strict=False)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for tag, text in each) + "</tr>"

    tags = ["th"] * names + ["td"] * len(header)
    body = "\n".join(line(row, tags) for row in rows)
    # The classes keep Jupyter's MathJax from reading a name between dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line(header, ["th"] * len(header))}'
        f"</thead><tbody>\n{body}\n</tbody></table>"
    )


def html_text(cell: object) -> str:
    return html.escape(format_cell(cell))


def shortened(rows: list[list[object]], most: int = 60) -> list[list[object]]:
    """With dots in the place of the middle ones."""
    if len(rows) <= most:
        return rows
    return [*rows[: most // 2], ["..."] * len(rows[0]), *rows[-most // 2 :]]


class Tabular:
    """A result that prints as a table, in a terminal and in a notebook."""

    __slots__ = ()
    _name_columns = 1

    def _table(self) -> tuple[Sequence[str], TableRows]:
        raise NotImplementedError

    def _footer(self) -> str:
        return ""

    def __repr__(self) -> str:
        return f"{format_table(*self._table(), self._name_columns)}\n{self._footer()}".rstrip()

    def _repr_html_(self) -> str:
        footer = html_text(self._footer())
        footer = footer and f'<p class="tex2jax_ignore mathjax_ignore">{footer}</p>'
        return html_table(*self._table(), self._name_columns) + footer
