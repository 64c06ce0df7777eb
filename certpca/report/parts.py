"""Text in parts, before the terminal, a page, Markdown or LaTeX lays it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Facts = list[tuple[str, str]]  # (label, text)


@dataclass(frozen=True)
class TextTable:
    """`words` are the positions of the columns that hold text. The others hold numbers."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    words: Sequence[int] = ()
    footer: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """`verdict` is the finding in a sentence, and `settled` says that it leaves nothing to do."""

    title: str
    verdict: str
    settled: bool
    facts: Facts
    tables: list[TextTable]
    reading: Facts
