"""Reproduce the experiments of the two papers: `python -m reports.reproduction`, from the top folder."""

import argparse
import csv
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from certpca.atomic import replacing
from reports.reproduction import figures, tables
from reports.reproduction.experiments import EXPERIMENTS, Row


def _save(rows: list[Row], path: Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({key: f"{x:.8g}" if isinstance(x, float) else x for key, x in row.items()})


def _load(path: Path) -> list[Row]:
    def typed(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            return text

    with path.open(newline="") as file:
        return [{key: typed(text) for key, text in row.items()} for row in csv.DictReader(file)]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m reports.reproduction", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few small trials, into build/reproduction")
    parser.add_argument("--only", nargs="*", choices=EXPERIMENTS, help="rerun these; with none, only redraw")
    parser.add_argument(
        "--output", type=Path, help="the folder to write (default: reports/reproduction/results)"
    )
    given = parser.parse_args(arguments)
    folder = given.output or (
        Path("build/reproduction") if given.quick else Path(__file__).parent / "results"
    )
    folder.mkdir(parents=True, exist_ok=True)

    for name in EXPERIMENTS if given.only is None else given.only:
        started, cpu = time.perf_counter(), time.process_time()
        with threadpool_limits(1):
            _save(list(EXPERIMENTS[name](given.quick)), folder / f"{name}.csv")
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        print(f"{name}: {seconds:.0f} s ({cpu:.0f} s of this process's CPU)", file=sys.stderr)

    results = {name: _load(path) for name in EXPERIMENTS if (path := folder / f"{name}.csv").exists()}
    with replacing(folder / "tables.md") as draft:
        draft.write_text(tables.page(results), encoding="utf-8")
    for name, figure in figures.drawn(results):
        with replacing(folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=90)
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main()
