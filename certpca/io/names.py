"""Lists of names as users give them: a name, several with commas, a pattern such as HLA-*, or @list.txt."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from certpca.errors import InputError
from certpca.io.decoding import decoded
from certpca.io.limits import read_bytes

_SEARCHED = 100_000  # names that are compared with a misspelt one


def unfolded(items: Iterable[str], folder: Path = Path()) -> list[str]:
    """`items`, with each @file replaced by its lines."""
    names = []
    for item in items:
        if not item.startswith("@"):
            names.append(item)
        elif not (path := folder / Path(item[1:]).expanduser()).is_file():
            raise InputError(f"There is no file {path}. For a name that starts with @, write [@]{item[1:]}.")
        elif lines := [line.strip() for line in decoded(read_bytes(path)).splitlines() if line.strip()]:
            names += [re.sub(r"^@", "[@]", line.strip('"')) for line in lines]
        else:
            raise InputError(f"The list {path} is empty.")
    return names


def is_pattern(item: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", item))


class Names:
    """The names along one side of a table."""

    def __init__(self, names: Iterable[str]) -> None:
        self.places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if name:
                self.places.setdefault(name, []).append(place)

    def find(self, item: str) -> list[int]:
        """A name comes before a pattern, since names may have brackets and stars."""
        if item in self.places or not is_pattern(item):
            return self.places.get(item, [])
        matches = re.compile(fnmatch.translate(item)).match
        return [place for name in filter(matches, self.places) for place in self.places[name]]


def separated(items: Iterable[str], sides: Sequence[Names]) -> list[str]:
    """The items of lists with commas. An item that matches as it stands is left whole."""
    return [
        part
        for item in items
        for part in ([item] if any(side.find(item) for side in sides) else map(str.strip, item.split(",")))
        if part or not item
    ]


def nearest(item: str, names: Iterable[str]) -> str:
    """A sentence that suggests what was meant."""
    import difflib

    known = {name.lower(): name for name in list(names)[:_SEARCHED]}
    bare = item.lower().strip("*")[:100]
    close = difflib.get_close_matches(bare, known, 3) or [name for name in known if bare in name][:3]
    if close:
        return f"The nearest: {', '.join(repr(known[name]) for name in close)}."
    return (
        f"The first names are {', '.join(map(repr, list(known.values())[:5]))}."
        if known
        else "There are no names."
    )
