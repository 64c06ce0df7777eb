"""What there is to say about a tuning, as text."""

from certpca.errors import listing
from certpca.findings import Choice, Trial, Tuned
from certpca.report import phrases, text
from certpca.report.parts import Facts, Summary, TextTable

_OPENINGS = {"finished": "", "time_limit": "Stopped at the time limit. ", "interrupted": "Interrupted. "}
_OTHERS = 20  # features that are listed beside the chosen ones
_LONGEST_NAME = 30  # in the opening list; the table has them whole
_STEADY = 0.8  # share of the resamples from which a feature is called stable


def summary(tuned: Tuned) -> Summary:
    settled = tuned.status == "finished" and tuned.structure == "sparse" and not tuned.edges
    tables = [_scores(tuned), _stability(tuned)]
    return Summary(
        "Choosing k and r", _verdict(tuned), settled, _facts(tuned), tables, phrases.reading(tuned.input)
    )


def _problem(pair: Choice | Trial) -> str:
    return phrases.problem(pair.k, pair.r, pair.nonzeros)


def _flags(best: Choice) -> str:
    return f"--{'nonzeros' if best.nonzeros else 'k'} {best.size} --r {best.r}"


def _verdict(tuned: Tuned) -> str:
    best = _problem(tuned.best)
    if tuned.structure == "none":
        finding = (
            "No sparse structure was found: in held-out samples, the components are not clearly better than "
            f"independent features. The grid's best ({best}) is no recommendation."
        )
    elif tuned.structure == "dense":
        finding = (
            "No sparse structure was found: ordinary PCA, on all the features, predicts held-out samples "
            f"best. The grid's best is {best}."
        )
    else:
        finding = f"Best: {best}. No larger choice that was tried predicts held-out samples clearly better."
    if tuned.edges and tuned.structure != "none":
        finding += f" It is at the edge of the grid (the {' and the '.join(tuned.edges)}), so try beyond it."
    return _OPENINGS[tuned.status] + finding


def resampled(tuned: Tuned) -> str:
    """What the shares are shares of."""
    if tuned.resamples:
        return f"{tuned.resamples:,} random {'half' if tuned.resamples == 1 else 'halves'} of the samples"
    return text.count(tuned.folds, "training fold")


def _facts(tuned: Tuned) -> Facts:
    best, stable = tuned.best, sum(tuned.stability[key] >= _STEADY for key in tuned.chosen_keys)
    found = [
        ("Best", _problem(best)),
        *phrases.forced(tuned.include, tuned.exclude),
        ("Features", listing([text.shortened(name, _LONGEST_NAME) for name in best.features])),
        (
            "Stable",
            f"{stable} of {best.k} are chosen in at least {text.share(_STEADY)} of {resampled(tuned)}",
        ),
        ("Score", f"{text.number(best.score)} (the mean log-likelihood of a held-out sample)"),
    ]
    for label, score in ("Ordinary PCA", tuned.pca_score), ("Noise alone", tuned.noise_score):
        if score is not None:
            found.append((label, f"{text.number(score)} ({score - best.score:+z.4g})"))
    found += [
        ("Time", f"{tuned.seconds:.2f} s, {text.count(tuned.folds, 'fold')}, {tuned.samples:,} samples"),
        *(("Note", note) for note in tuned.notes),
    ]
    if tuned.status != "finished":
        found.append(("To go on", "run it again with a longer --time-limit, or a smaller grid"))
    if tuned.structure != "none":
        found.append(("To prove it", f"run `certpca solve` on the same input with {_flags(best)}"))
    return found


def _error(error: float | None) -> str:
    return text.ABSENT if error is None else f"{error:.2g}"


def _scores(tuned: Tuned) -> TextTable:
    best, top = tuned.best, tuned.top
    rows = [
        [
            str(trial.size),
            str(trial.r),
            text.number(trial.score),
            f"{trial.score - top.score:z.4g}",
            _error(trial.difference_error),
            "best" if trial.is_at(best) else "highest" * (trial is top),
        ]
        for trial in tuned.results
    ]
    note = (
        "A higher score is better. The standard error is that of the difference from the highest, on the "
        "same samples. The best is the smallest model within one standard error."
    )
    header = ["Nonzeros" if best.nonzeros else "k", "r", "Score", "From highest", "Standard error", ""]
    return TextTable("The score of each pair", note, header, rows, (5,))


def ranked(tuned: Tuned) -> list[tuple[str, float, bool]]:
    """The best pair's features and their chief rivals, by share, each with whether it is in the best."""
    chosen = set(tuned.chosen_keys)
    others = [key for key, share in tuned.stability.items() if share and key not in chosen][:_OTHERS]
    shown = chosen.union(others)
    return [(key, share, key in chosen) for key, share in tuned.stability.items() if key in shown]


def _stability(tuned: Tuned) -> TextTable:
    rows = [[text.share(share), "yes" if chosen else "no", key] for key, share, chosen in ranked(tuned)]
    note = (
        f"The share of {resampled(tuned)} that chose each feature, at the best pair. Of the features that "
        f"are not in the best, at most {_OTHERS} are listed."
    )
    return TextTable(
        "How often each feature is chosen", note, ["Share", "In the best", "Feature"], rows, (1, 2)
    )
