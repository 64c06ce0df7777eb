"""A study's folder: what was asked for, and a journal with a line for each run that ended."""

import fcntl
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from certpca.atomic import check_writable, replacing
from certpca.errors import InputError
from certpca.study.records import Manifest, Record

MANIFEST, JOURNAL, LOGS, LOCK = "study.json", "runs.jsonl", "logs", ".lock"
CSV, HISTORY, MARKDOWN, LATEX, PAGE = "results.csv", "history.csv", "tables.md", "tables.tex", "report.html"
_FILES = MANIFEST, JOURNAL, CSV, HISTORY, MARKDOWN, LATEX, PAGE


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValidationError as error:
        raise InputError(f"{path} does not describe a study in format version 1 or 2.") from error


def read_records(folder: Path) -> dict[str, Record]:
    """Every stored run by its key, those of earlier versions of the study included."""
    path = folder / JOURNAL
    with _accessing(path):
        lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
    records = {}
    for number, line in enumerate(lines[:-1], 1):  # what follows the last newline was cut short
        try:
            record = Record.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"Line {number} of {path} is damaged. Delete it to repeat that run.") from error
        records[record.key] = record
    return records


@contextmanager
def _accessing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def _line(record: Record) -> str:
    return record.model_dump_json(exclude_defaults=True) + "\n"


class Journal:
    """The stored runs of a folder, for the one process that holds its lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records = read_records(folder)
        self.discard(())

    def discard(self, keys: Collection[str]) -> None:
        """Write the journal afresh, without these runs and without a line that was cut short."""
        self.records = {key: record for key, record in self.records.items() if key not in keys}
        write_text(self.folder / JOURNAL, "".join(map(_line, self.records.values())))

    def add(self, record: Record, log: bytes) -> None:
        if record.error is not None:
            log += f"\n{record.error}\n".encode()
        with _accessing(self.folder):
            if log:
                name = f"{LOGS}/{record.key}.log"
                (self.folder / LOGS).mkdir(exist_ok=True)
                write_text(self.folder / name, log.decode(errors="replace"))
                record = record.model_copy(update={"log": name})
            with (self.folder / JOURNAL).open("a", encoding="utf-8") as journal:
                journal.write(_line(record))
                journal.flush()
                os.fsync(journal.fileno())
        self.records[record.key] = record


@contextmanager
def claim(folder: Path, manifest: Manifest) -> Iterator[Journal]:
    """Make `folder` that of this study, and keep other processes out of it. A kill frees the lock."""
    with _accessing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        taken = [name for name in _FILES if (folder / name).exists()]
        if MANIFEST in taken:
            read_manifest(folder)
        elif taken:
            raise InputError(f"{folder} has a {taken[0]} but no study. Choose another folder.")
        lock = (folder / LOCK).open("a")
    with lock:
        with _accessing(folder):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another study is running in {folder}.") from None
        for name in _FILES:
            check_writable(folder / name)
        write_text(folder / MANIFEST, manifest.model_dump_json() + "\n")
        yield Journal(folder)
