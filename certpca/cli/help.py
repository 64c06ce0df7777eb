"""`--help`, with the options of every command under the same few headings."""

import click

from certpca.options import Reading, names_of

_USUAL_READING = ("standardize", "transpose", "labels", "drop", "columns", "missing", "na")

SECTIONS = {
    "The problem": ("k", "nonzeros", "r", "within", "include", "exclude"),
    "The instance": ("d", "s", "beta", "spike", "decay", "block_size", "samples"),
    "Cross-validation": ("folds", "resamples", "max_samples"),
    "Which runs": ("only", "redo", "check"),
    "Reading FILE": _USUAL_READING,
    "Output": ("report", "output", "scores", "certificate", "as_json", "rotate"),
    "Running": ("time_limit", "gap", "resume", "exact", "threads", "jobs", "workers", "scheduler", "seed"),
    "Where FILE is unclear, or holds several tables": tuple(
        name for name in names_of(Reading) if name not in _USUAL_READING
    ),
    "Other solution methods": ("primal", "primal_options"),
    "Other bounds": ("bound", "options", "builder", "solver", "solver_options", "solver_log", "export"),
}


class Command(click.Command):
    """A command whose help lists its options by `SECTIONS`, and any others last."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {
            option.name: row
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx))
        }
        sections = {title: [left.pop(n) for n in names if n in left] for title, names in SECTIONS.items()}
        for title, rows in (*sections.items(), ("Help", list(left.values()))):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
