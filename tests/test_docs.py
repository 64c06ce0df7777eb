"""The manual's examples run, and its links lead somewhere."""

import multiprocessing
import re
import runpy
import shutil
from pathlib import Path

import pytest

import certpca

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PREAMBLE = """
import os, subprocess, sys
from certpca.cli import main as _certpca
sys.path.insert(0, os.getcwd())
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
"""
# Each page gets a copy of one process, which has loaded what would take longer than most examples.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["certpca.search", "cvxpy", "matplotlib.figure", "pyomo.environ", "sklearn"])


def name(page):
    return str(page.relative_to(ROOT))


def as_python(language, code):
    """Plain `certpca` commands run in the page's own process, and any other block in a shell."""
    if language == "python":
        return code
    lines = code.replace("\\\n", "").splitlines()
    if not all(re.fullmatch(r"certpca [\w ./:,=%-]+", line) for line in lines):
        return f"subprocess.run(['sh', '-ec', {code!r}], check=True)"
    return "\n".join(f"assert not _certpca({line.split()[1:]}, standalone_mode=False)" for line in lines)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "instances", "instances")
    blocks = (as_python(*block) for block in BLOCK.findall(page.read_text()))
    Path("page.py").write_text("\n".join([PREAMBLE, *blocks]))
    process = FORKS.Process(target=runpy.run_path, args=[str(tmp_path / "page.py"), None, "__main__"])
    process.start()
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("[ri]*/**/README.md"))], ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_reference_has_every_public_name():
    listed = re.findall(r":: certpca\.(\w+)", (ROOT / "docs" / "api.rst").read_text())
    assert set(certpca.__all__) - set(listed) == {"__version__"}
