"""What a run reads besides its settings: the files of its instance, and its plug-ins."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from certpca.errors import InputError
from certpca.io.identity import files_of
from certpca.study.records import content_hash, file_digest
from certpca.study.sources import Packed


@dataclass(frozen=True)
class Input:
    """An instance's file or folder, and the digest of each file that is read for it."""

    path: Path
    format: str | None
    files: dict[Path, str]

    @staticmethod
    def of(path: Path, format: str | None) -> Input:
        return Input(path, format, {file: file_digest(file) for file in files_of(path, format)})

    @property
    def sha256(self) -> str:
        """The file's digest, or that of several files' names and digests."""
        named = {os.path.relpath(file, self.path): digest for file, digest in self.files.items()}
        return named["."] if list(named) == ["."] else content_hash(named, 64)


@dataclass(frozen=True)
class Needs:
    """The paths are those of the study's machine. A worker has its copies at the same paths below `under`."""

    input: Input
    plugins: list[Packed]
    under: Path | None = None

    @property
    def files(self) -> dict[Path, str]:
        return self.input.files | {file: digest for own in self.plugins for file, digest in own.files.items()}

    def placed(self, path: Path) -> Path:
        return self.under / os.path.relpath(path, "/") if self.under else path


def changed(path: Path) -> InputError:
    return InputError(f"{path} changed during the study. Run the study again to use it as it is now.")
