"""What there is to say about a solve."""

from certpca.arrays import Floats
from certpca.findings import Solved
from certpca.report import phrases, text
from certpca.report.parts import Summary, TextTable

_SPELLED = 4  # components up to which a heading has room for the word
SHOWN_PRODUCTS = 12  # components up to which their inner products fit a table


def summary(result: Solved) -> Summary:
    facts = [
        ("Problem", phrases.problem(result.k, result.r, result.nonzeros)),
        *phrases.constraints(result),
        ("Variance explained", phrases.value(result)),
        ("Upper bound", phrases.bound(result)),
        *([] if result.upper_bound is None else [("Gap", phrases.gap(result))]),
        *phrases.rotation(result),
        *phrases.redundancy(result),
        *phrases.effort(result),
        *phrases.way_on(result),
    ]
    finding = phrases.finding(result, "this one", phrases.interval(result))
    return Summary(
        "Sparse PCA",
        f"{phrases.OPENINGS[result.status]}: {finding}.",
        result.status == "optimal",
        facts,
        tables(result, "The chosen features"),
        phrases.reading(result.input),
    )


def tables(result: Solved, title: str) -> list[TextTable]:
    own = _components(result, title) if result.nonzeros else [_loadings(result, title)]
    C = result.score_correlations
    if C is None or result.r == 1 or not (result.rotation or result.nonzeros):
        return own
    note = "The loadings are orthogonal, but the samples' scores on them may be correlated."
    title = "Correlations of the scores" + f", on the first {SHOWN_PRODUCTS} components" * (
        result.r > SHOWN_PRODUCTS
    )
    return [*own, pairwise(title, note, C[:SHOWN_PRODUCTS, :SHOWN_PRODUCTS], "z.3f")]


def _loadings(result: Solved, title: str) -> TextTable:
    order, first = result.listed(), "The features that weigh most come first."
    if result.rotation:
        first = "Each feature stands with the component that it weighs most in."
    rows = [
        [str(result.support[row]), result.features[row], *(f"{x:z.4f}" for x in result.loadings[row])]
        for row in order
    ]
    footer = [["", "Variance", *map(text.number, result.explained_variance)]]
    if result.explained_variance_ratio is not None:
        footer.append(["", "Share of total", *map(text.share, result.explained_variance_ratio)])
    note = (
        "A component is a weighted sum of the features, and these are its weights, or loadings. "
        f"{first} An index counts from 0."
    )
    word = "Component " if result.r <= _SPELLED else "PC"
    header = ["Index", "Feature", *(f"{word}{j + 1}" for j in range(result.r))]
    return TextTable(title, note, header, rows, (1,), footer)


def _components(result: Solved, title: str) -> list[TextTable]:
    """A table for each component, with its own features."""
    own, ratios = [], result.explained_variance_ratio
    note = "Its own features and their weights, or loadings, heaviest first. An index counts from 0."
    for j, column in enumerate(result.loadings.T):
        order = sorted(column.nonzero()[0], key=(-abs(column).round(9)).__getitem__)
        rows = [[str(result.support[row]), result.features[row], f"{column[row]:z.4f}"] for row in order]
        footer = [["", "Variance", text.number(result.explained_variance[j])]]
        footer += [] if ratios is None else [["", "Share of total", text.share(ratios[j])]]
        header = ["Index", "Feature", "Loading"]
        own.append(TextTable(f"{title}: component {j + 1}", note, header, rows, (1,), footer))
    return own


def pairwise(title: str, note: str, pairs: Floats, style: str) -> TextTable:
    numbers = [str(j + 1) for j in range(len(pairs))]
    rows = [
        [number, *(f"{x:{style}}" for x in row.round(12))] for number, row in zip(numbers, pairs, strict=True)
    ]
    return TextTable(title, note, ["Component", *numbers], rows)
