"""A table of finished text, and its forms. In each of them a name stays text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row it would be an argument of the line break before it
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "×": r"$\times$",
    }
)
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|&~$#!@])")


class Table(NamedTuple):
    slug: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int] = ()  # the columns that are set to the right

    def markdown(self) -> str:
        rule = ["---:" if place in self.numbers else "---" for place in range(len(self.headings))]
        heading, *rows = (map(markdown_text, row) for row in [self.headings, *self.rows])
        return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *rows])

    def latex(self) -> str:
        """It needs the booktabs package."""
        sides = "".join("lr"[place in self.numbers] for place in range(len(self.headings)))
        heading, *rows = (
            " & ".join(_one_line(cell).translate(_LATEX) for cell in row) + r" \\"
            for row in [self.headings, *self.rows]
        )
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading, r"\midrule", *rows]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def csv(self) -> str:
        import pandas as pd

        from projbench.results.table import as_csv

        frame = pd.DataFrame(self.rows, columns=self.headings)
        for place in self.numbers:
            plain = frame.iloc[:, place].str.replace(",", "")
            if plain.str.fullmatch(r"([-+]?[\d.]+)?").all():
                frame.isetitem(place, pd.to_numeric(plain))
        return as_csv(frame)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(text.split())
