"""A study's HTML report."""

from certpca.report import study_plots as plots
from certpca.report.html import inline_image, render
from certpca.study import comparison
from certpca.study.results import Study


def page(study: Study) -> str:
    bounded = any(row["gap"] is not None for row in study.rows)
    figures = [
        (
            plots.time_profile,
            "Performance profile of time",
            "The share of its problems on which a method ended before the time limit and within this "
            "multiple of the fastest. Higher is better. Ending early says nothing of a bound's quality.",
        ),
        (
            plots.gap_profile,
            "Performance profile of the gap",
            "The share of its problems on which a method's gap is within this multiple of the smallest. "
            "Higher is better. Gaps within the target are ties.",
        ),
        (
            plots.gap_against_time,
            "Gap against time",
            "A mark is the end of a run, and a thin line its progress. Lower and further left is better.",
        ),
    ][: 3 if bounded else 1 if study.rows else 0]
    return render(
        "study.html",
        title=study.title,
        tally=comparison.tally(study),
        settled=not (study.pending or study.failed),
        contradictions=comparison.contradictions(study),
        summary=comparison.summary(study),
        most_drawn=plots.MOST_METHODS,
        figures=[(inline_image(draw(study.rows)), name, caption) for draw, name, caption in figures],
        tables=[*comparison.by_problem(study), *comparison.omissions(study), *comparison.setting(study)],
    )
