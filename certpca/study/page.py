"""A study's HTML report."""

from certpca.report import study_plots as plots
from certpca.report.html import inline_image, render
from certpca.report.study_rows import grouped, proved
from certpca.study import comparison
from certpca.study.results import Study


def page(study: Study) -> str:
    bounded = any(row["gap"] is not None for row in study.rows)
    figures = [
        (
            any(map(proved, study.rows)),
            plots.time_profile,
            "Performance profile of time",
            "The share of problems on which a method reached the target gap within this multiple of the "
            "least time. Higher is better.",
        ),
        (
            bounded,
            plots.gap_profile,
            "Performance profile of the gap",
            "The share of problems on which a method's gap is within this multiple of the smallest. "
            "Higher is better. Gaps within the target are ties.",
        ),
        (
            plots.model_sets(study.rows),
            plots.model_profile,
            "Performance profile of solving a model",
            "Among the methods that share a relaxation, the share of problems on which one solved it within "
            "this multiple of the least time. That says nothing of the gap that the relaxation leaves.",
        ),
        (
            bounded,
            plots.gap_against_time,
            "Gap against time",
            "A mark is the end of a run, and a thin line its progress. Lower and further left is better.",
        ),
    ]
    return render(
        "study.html",
        title=study.title,
        tally=comparison.tally(study),
        settled=not (study.pending or study.failed),
        contradictions=comparison.contradictions(study),
        summaries=comparison.summaries(study),
        methods=len(grouped(study.rows, "method")),
        most_drawn=plots.MOST_METHODS,
        most_panels=plots.MOST_PANELS,
        figures=[
            (inline_image(draw(study.rows)), name, caption) for shown, draw, name, caption in figures if shown
        ],
        tables=comparison.details(study),
    )
