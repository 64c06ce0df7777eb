"""A table of text, before the terminal, a page, Markdown or LaTeX lays it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TextTable:
    """`words` are the positions of the columns that hold text. The others hold numbers."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    words: Sequence[int] = ()
    footer: list[list[str]] = field(default_factory=list)
