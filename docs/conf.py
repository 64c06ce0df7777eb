"""The site, for `make docs`. Its source is the top of the repository, so that links work in both."""

import re
import shutil

import certpca

project, release = "certpca", certpca.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "models/**", "instances/**", "reports/**"]
exclude_patterns = ["reports/studies/*/*"]  # each study has a report of its own
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # keeps the last underscore of a fitted attribute
smartquotes = False  # they would turn --k into a dash

html_theme = "furo"
html_title = project
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # summaries need a server, and the site must work from disk
html_static_path = html_css_files = ["site.css"]

# Pages that the sidebar lists under another one. The README's tables list the rest.
UNDER = {
    "models/README": ["solvers", "extending", "your-own", "export", "*"],
    "docs/research": ["/reports/*/README"],
    "reports/reproduction/README": ["*/*"],
    "docs/example": ["/instances/README"],
}


def toctree(pages, options):
    return "\n".join(["", "```{toctree}", ":hidden:", options, *pages, "```", ""])


def add_navigation(app, page, source):
    """Keep the list of pages out of the Markdown, where it would be a second copy that only Sphinx reads."""
    if page in UNDER:
        source[0] += toctree(UNDER[page], ":glob:")
    if page == root_doc:
        manual = source[0].partition("## Manual")[2]
        for caption, rows in re.findall(r"^\| (\w+) \| \|\n((?:\|.*\n)+)", manual, re.MULTILINE):
            source[0] += toctree(re.findall(r"\]\((.*?)\.\w+\)", rows), f":caption: {caption}")


def link_pages(app, what, name, item, options, lines):
    """A docstring names a page of the manual by its path, for `help`."""
    lines[:] = [re.sub(r"\b((?:docs|models)/[\w-]+)\.md", r":doc:`/\1`", line) for line in lines]


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", link_pages)
    app.connect("build-finished", add_index)
