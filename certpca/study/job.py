"""What happens inside a run's own process."""

import ctypes
import faulthandler
import os
import random
import resource
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from certpca.errors import InputError, SolverError
from certpca.instance import Position
from certpca.io import load
from certpca.solve import solve
from certpca.study.needs import Needs
from certpca.study.records import Record, Run

LOG, SOLVER_LOG, RECORD = "log", "solver", "record"  # the files that a job leaves in its scratch folder
HISTORY_POINTS = 32  # enough to draw a curve, and a record stays small
_PR_SET_PDEATHSIG = 1


def work(run: Run, needs: Needs, scratch: Path, launcher: int) -> None:
    """Do `run`, with all output going to the log."""
    with (scratch / LOG).open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # the launcher asks where a run hangs
    _confine(run.method.memory_limit, launcher)
    try:
        record = _solved(run, needs, scratch)
    except Exception as error:
        traceback.print_exc()
        path = str(needs.placed(needs.input.path))
        record = Record(key=run.key, error=_described(error).replace(path, run.instance))
    (scratch / RECORD).write_text(record.model_dump_json(), encoding="utf-8")


def _confine(gigabytes: float | None, launcher: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # The kernel ends this process with its launcher, even while a solver holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != launcher:
            os._exit(1)
        with suppress(OSError):  # when the machine runs out of memory, a run goes before the study does
            Path("/proc/self/oom_score_adj").write_text("1000")
    if gigabytes is not None:
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if ceiling == resource.RLIM_INFINITY or gigabytes * 1e9 < ceiling:
            resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9), ceiling))


def _solved(run: Run, needs: Needs, scratch: Path) -> Record:
    case = run.case
    settings: dict[str, Any] = run.method.model_dump(exclude={"grace", "memory_limit", "plugins"})
    settings |= {own.plugin.role: own.unpacked(needs.placed) for own in needs.plugins}
    settings["solver_log"] = scratch / SOLVER_LOG if run.method.solver_log else None
    # A plug-in may draw from the global generators, whose state every fork would otherwise share.
    random.seed(run.seed)
    np.random.seed(run.seed)  # noqa: NPY002
    instance = load(needs.placed(needs.input.path), **case.reading)
    settings |= {"include": list(map(Position, case.include)), "exclude": list(map(Position, case.exclude))}
    result = solve(
        instance, None if case.nonzeros else case.k, case.r, nonzeros=case.nonzeros, seed=run.seed, **settings
    ).to_dict()
    scalars = result | (result["recovery"] or {})
    steps = [
        at | {"seconds": round(at["seconds"], 4)} for at in result["history"] if at["upper_bound"] is not None
    ]
    # Spaced as on a logarithmic time axis, with the first and the last step.
    kept = np.unique(np.geomspace(1, len(steps), HISTORY_POINTS).round().astype(int)) - 1 if steps else []
    steps = [steps[i] for i in kept]
    return Record(
        key=run.key,
        result={key: value for key, value in scalars.items() if isinstance(value, int | float | str)},
        support=result["support"],
        history=[(at["seconds"], float(f"{at['gap']:.4g}")) for at in steps if at["gap"] is not None],
        bounds=[(at["seconds"], at["upper_bound"]) for at in steps],
    )


def _described(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Ran out of memory."
    expected = isinstance(error, InputError | SolverError)
    return (str(error) if expected else f"{type(error).__name__}: {error}")[:500]
