"""Fetch the matrices from their authors' repositories, check each file's SHA-256, and convert it.

A new folder gets its name once it is whole, and each file appears whole or not at all. Run the command again
to go on where it stopped.
"""

import hashlib
import http.client
import io
import sys
import urllib.request

import numpy as np
from scipy import sparse

from benchmarks.harness import Parser
from benchmarks.sources import SOURCES
from certpca.atomic import replacing

HOST = "https://raw.githubusercontent.com"
PATIENCE = 60  # seconds of silence


def download(url, sha256):
    with urllib.request.urlopen(url, timeout=PATIENCE) as response:
        content = response.read()
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise ValueError(f"its SHA-256 is {found}, not {sha256}")
    return io.BytesIO(content)


def save(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        if sparse.issparse(arrays):
            sparse.save_npz(draft, arrays)
        else:
            np.savez_compressed(draft, **arrays)


def fetch(folder, host, sources):
    """Add what the folder lacks, and return a message for each matrix that could not be had."""
    folder = folder.resolve()
    growing, failures = folder if folder.exists() else folder.with_name(f"{folder.name}.partial"), []
    for name, source in sources.items():
        if (path := growing / f"{name}.npz").exists():
            continue
        url = f"{host.rstrip('/')}/{source.path}"
        try:
            save(path, source.convert(download(url, source.sha256)))
        except (OSError, ValueError, http.client.HTTPException) as error:
            failures.append(f"{name}, from {url}: {error}")
        else:
            print(name, flush=True)
    if not failures and growing != folder:
        growing.rename(folder)
    return failures


def main():
    parser = Parser(__doc__)
    parser.add_argument("--host", default=HOST, help="a mirror of %(default)s")
    given = parser.parse_args()
    if failures := fetch(given.data, given.host, SOURCES):
        sys.exit("\n".join(["Not fetched. Run the command again to try only these:", *failures]))
    print(f"All {len(SOURCES)} matrices are in {given.data}.")


if __name__ == "__main__":
    main()
