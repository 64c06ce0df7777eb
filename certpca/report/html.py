"""What every HTML page shares: escaped templates, and figures held in the page itself."""

import base64
import io
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from certpca.atomic import PathLike, replacing
from certpca.process import GLOBAL_SETTINGS
from certpca.report import text
from certpca.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 130  # of a cloud of points, which is held as pixels


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("certpca.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = text.printable
    return templates


def render(template: str, **values: Any) -> str:
    """A file of `templates/`, filled with `values` as text. A page extends base.html and needs a `title`."""
    return _templates().get_template(template).render(version=__version__, **values)


def write_page(html: str, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="backslashreplace")


def inline_image(figure: "Figure") -> str:
    """`figure` as the `src` of an <img>: an SVG, the same on every run."""
    import matplotlib

    image = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "certpca"}
    with GLOBAL_SETTINGS, matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figure.savefig(image, format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
