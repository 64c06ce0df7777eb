"""Loaded into each process that a study test starts. It keeps Dask on loopback and makes runs misbehave."""

import ctypes
import dataclasses
import json
import os
import sys
import time
from pathlib import Path

MARKS = Path(os.environ["STUDY_MARKS"])
HANG, CRASH, RAISE, ALLOCATE, EXIT, LIE, WAIT = range(101, 108)  # seeds


def keep_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if host not in ("127.0.0.1", "::1"):
            (MARKS / "off-loopback").write_text(f"{event} {host}")
            raise PermissionError(f"{event} to {host}")


def misbehaving(solve):
    def replacement(instance, k, r, *, seed, **settings):
        from threadpoolctl import threadpool_info

        pools = [pool["num_threads"] for pool in threadpool_info()]
        with (MARKS / "started").open("a") as log:
            print(json.dumps({"seed": seed, "k": k, "pid": os.getpid(), "threads": pools}), file=log)
        if seed == HANG:
            ctypes.PyDLL(None).sleep(60)  # holds the interpreter, as a solver may
        if seed == CRASH:
            os.write(1, b"last words\n")
            ctypes.string_at(0)
        if seed == RAISE:
            raise RuntimeError("<b>no licence</b>")
        if seed == ALLOCATE:
            bytearray(3 * 10**9)
        if seed == EXIT:
            os._exit(0)
        while seed == WAIT and not (MARKS / "go").exists():
            time.sleep(0.02)
        result = solve(instance, k, r, seed=seed, **settings)
        return dataclasses.replace(result, value=0.5, upper_bound=0.5) if seed == LIE else result

    return replacement


sys.addaudithook(keep_on_loopback)
if any("certpca.study.launcher" in argument for argument in sys.orig_argv):
    from certpca.study import job

    job.solve = misbehaving(job.solve)
