"""The versions and the hardware that a run had. Nothing here names the host or its user."""

import os
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from certpca.version import __version__


@cache
def describe_machine(builder: str | None) -> dict[str, int | float | str | None]:
    return {
        "certpca_version": __version__,
        "python_version": platform.python_version(),
        **{f"{package}_version": version(package) for package in ("numpy", "scipy", "numba")},
        "builder_version": builder and version(builder),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"^model name\s*: (.+)$", details.read_text(), re.MULTILINE)
    return named[1] if named else platform.processor() or platform.machine()
