"""Output files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from certpca.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """The file that `path` names, and an empty file beside it that is removed afterwards."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".certpca-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is not a writable file.")
        draft.touch(exist_ok=False)
        try:
            yield target, draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def check_writable(path: PathLike) -> None:
    """Raise `InputError` now if `replacing(path)` could not start later."""
    with _draft(path):
        pass


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a file to write, with the suffix of `path`. It replaces `path` if the block succeeds."""
    with _draft(path) as (target, draft):
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
