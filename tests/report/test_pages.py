import base64
import re
import shutil
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import certpca
from certpca.report import plots, write_report
from certpca.report.summary import summarise

NAMES = ["<script>console.log(1)</script>", "=1+1", r"$\oops$", "基因", "a&b", "{{ 7 * 7 }}"]


@pytest.fixture(scope="module")
def instance():
    X = np.random.default_rng(2).normal(size=(20, 6)) * [5, 4, 3, 2, 1, 1]
    return certpca.Instance.from_data(X, feature_names=NAMES)


@pytest.fixture(scope="module")
def results(instance):
    from certpca.audit import audit

    return {
        "solve": certpca.solve(instance, 6, 2),
        "audit": audit(instance, NAMES[3:]),
        "path": certpca.path(instance, range(1, 7)),
    }


@pytest.mark.filterwarnings("error")
def test_the_pages_in_a_browser(results, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 400, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        for kind, result in results.items():
            write_report(result, tmp_path / f"{kind}.html", name="<i>x</i>.csv")
            page.goto((tmp_path / f"{kind}.html").as_uri())
            assert page.title().endswith(": <i>x</i>.csv")
            assert "it is proven that" in page.inner_text(".verdict").lower()
            assert NAMES[0] in page.inner_text("table")
            assert NAMES[1] in page.inner_text("table")
            assert "20 samples x 6 features" in page.inner_text("main")
            assert page.locator("script, i").count() == 0
            drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
            assert drawn == [True] * (2 if kind == "path" else 4)
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert requests == [(tmp_path / f"{kind}.html").as_uri() for kind in results]
    assert complaints == []


@pytest.mark.parametrize("kind", ["solve", "audit", "path"])
def test_a_notebook_shows_names_as_text(results, kind):
    html = results[kind]._repr_html_()
    assert "<script" not in html
    assert NAMES[0] in unescape(html)
    assert summarise(results[kind]).verdict in html


def test_a_plot_shows_names_as_text(results, tmp_path):
    write_report(results["solve"], tmp_path / "r.html")
    svg = base64.b64decode(re.search(r'base64,([^"]+)', (tmp_path / "r.html").read_text())[1]).decode()
    assert set(NAMES) <= set(map(unescape, re.findall(r">([^<>]+)</text>", svg)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("A", "k", "r", "keywords"),
    [
        (np.zeros((3, 3)), 2, 1, {}),
        (-np.eye(3), 1, 1, {}),
        (np.diag(np.arange(1.0, 61)) * 1e-12, 50, 5, {"bound": "none"}),
    ],
)
def test_unusual_results_have_a_page(tmp_path, A, k, r, keywords):
    result = certpca.solve(certpca.Instance.from_matrix(A), k, r, **keywords)
    for reported in result, certpca.PathResult([result], 0.0):
        write_report(reported, tmp_path / "r.html")
        words = re.sub(r"<[^>]*>", "", (tmp_path / "r.html").read_text())
        assert f"{result.value + 0.0:.7g}" in words
        assert not re.search(r"\b(nan|inf|None)\b", words)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        (
            {"status": "time_limit", "gap": 0.03201},
            "Stopped at the time limit: it is proven that no choice of 6 features beats this one by more "
            "than 3.21%.",
        ),
        (
            {"status": "finished", "gap": 0.5, "proof": "solver", "exclude": (9,)},
            "Finished: if the solver is accurate, no allowed choice of 6 features beats this one by more "
            "than 50%.",
        ),
        (
            {"status": "interrupted", "gap": None, "value": 0.0, "upper_bound": 2.0},
            "Interrupted: it is proven that no choice of 6 features explains more than 2.",
        ),
    ],
)
def test_the_verdict_claims_no_more_than_is_known(results, changes, verdict):
    summary = summarise(replace(results["solve"], **changes))
    assert (summary.verdict, summary.settled) == (verdict, False)


def test_the_plots_draw_the_result(results):
    result, path = results["solve"], results["path"]
    ax = plots.plot_loadings(result, Figure().subplots())
    rows = [NAMES.index(label.get_text()) for label in ax.get_yticklabels()]
    assert_allclose([bar.get_width() for bar in ax.patches], result.loadings[rows].T.ravel())

    value, bound = plots.plot_progress(result, Figure().subplots()).lines
    assert (value.get_ydata()[-1], bound.get_ydata()[-1]) == (result.value, result.upper_bound)

    value, bound = plots.plot_path(path, Figure().subplots()).lines
    assert_allclose(value.get_xydata(), [(one.k, one.value) for one in path])
    assert_allclose(bound.get_xydata(), [(one.k, one.upper_bound) for one in path])

    ax = plots.plot_selection(path, Figure().subplots())
    names = [label.get_text() for label in ax.get_yticklabels()]
    drawn = {(k, names[int(row)]) for k, row in ax.collections[0].get_offsets().tolist()}
    assert drawn == {(one.k, name) for one in path for name in one.features}
