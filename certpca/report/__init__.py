"""Results for people: on a terminal, as a page, in a notebook and as plots (`certpca.report.plots`)."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from certpca.atomic import PathLike
    from certpca.findings import Reportable


def notebook_html(result: Reportable) -> str:
    """The verdict, tables and scores of a solve, an audit or a path, as an HTML fragment."""
    from certpca.report.pages import fragment

    return fragment(result)


def write_report(result: Reportable, path: PathLike, *, name: str | None = None) -> None:
    """Write one self-contained HTML page on any result. `name` names the input."""
    from certpca.report.html import write_page
    from certpca.report.pages import page

    write_page(page(result, name), path)
