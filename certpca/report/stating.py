"""The words for a problem and for its solutions, whether the components share their features or not."""

from certpca.findings import Solved
from certpca.report import phrases, text

Counts = tuple[int, ...] | None


def _each(nonzeros: tuple[int, ...]) -> str:
    if len(set(nonzeros)) == 1:
        return text.count(nonzeros[0], "feature") + " each" * (len(nonzeros) > 1)
    return f"{', '.join(map(str, nonzeros[:-1]))} and {nonzeros[-1]} features"


def problem(k: int, r: int, nonzeros: Counts) -> str:
    if not nonzeros:
        return phrases.problem(k, r)
    return f"{text.count(r, 'orthogonal component' if r > 1 else 'component')} of {_each(nonzeros)}"


def rivals(k: int, r: int, nonzeros: Counts, constrained: bool) -> str:
    if not nonzeros:
        return phrases.rivals(k, constrained)
    return f"{'allowed ' * constrained}choice of {problem(k, r, nonzeros)}"


def finding(result: Solved, subject: str, proved: phrases.Interval) -> str:
    """What the bound says of `subject`."""
    if not result.nonzeros or result.upper_bound is None:
        return phrases.finding(result, subject, proved)
    others = rivals(result.k, result.r, result.nonzeros, bool(result.include or result.exclude))
    return f"it is proven that {phrases.claim(others, subject, proved)}"


def way_on(result: Solved) -> phrases.Facts:
    return [(label, easier(words, result)) for label, words in phrases.way_on(result)]


def easier(advice: str, result: Solved) -> str:
    return advice.replace("a smaller k", "fewer nonzeros") if result.nonzeros else advice
