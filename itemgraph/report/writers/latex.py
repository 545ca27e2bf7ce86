"""Tables as a LaTeX document, which compiles as it is and from which a paper can take any of them."""

import re
from collections.abc import Iterable

from itemgraph.report.document import Cell, Table
from itemgraph.report.text import visible

_SPELLINGS = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\textquotedbl{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would belong to the \\ before it.
    "[": "{[}",
    "*": "{*}",
    "\N{MINUS SIGN}": "$-$",
}
_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=15mm,landscape]{geometry}
\usepackage{booktabs,longtable,iftex}
\ifPDFTeX
\usepackage[T1]{fontenc}
% pdfLaTeX prints the code of a letter that it lacks. LuaLaTeX and XeLaTeX print any that the font has.
\newcommand\orcode[2]{\ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{{[U+#2]}}\fi}"""


def escape(text: object) -> str:
    r"""
    >>> print(escape("50% of a_b--c"))
    50\% of a\_b-{}-c
    """
    spelled = "".join(_SPELLINGS.get(letter, letter) for letter in visible(text))
    return re.sub(r"([-,])(?=\1)", r"\1{}", spelled)  # Two in a row would merge into one sign.


def page(tables: Iterable[Table]) -> str:
    body = "\n\n".join(map(_table, tables))
    letters = [
        rf"\orcode{{{letter}}}{{{ord(letter):04X}}}" for letter in sorted(set(body)) if not letter.isascii()
    ]
    return "\n".join([_PREAMBLE, *letters, r"\fi", r"\begin{document}", "", body, "", r"\end{document}", ""])


def _table(table: Table) -> str:
    columns = "l" * table.left + "r" * (len(table.header) - table.left)
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in [table.header, *table.rows])
    if table.references:
        rows.insert(-table.references, r"\midrule")
    caption = escape(f"{table.title}. {table.note}".strip())
    head = [r"\toprule", header, r"\midrule"]
    lines = [rf"\begin{{longtable}}{{{columns}}}", rf"\caption{{{caption}}} \\", *head, r"\endfirsthead"]
    return "\n".join([*lines, *head, r"\endhead", *rows, r"\bottomrule", r"\end{longtable}"])


def _cell(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    return escape(f"{cell.text} ({cell.aside})" if cell.aside else cell.text)
