"""The Gene Expression Omnibus: series matrices, and SOFT files of a data set or of a family of samples."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from certpca.errors import InputError
from certpca.io.announced import sample_facts, table_of
from certpca.io.grid import grid_of
from certpca.io.layout import table_under
from certpca.io.limits import check_cells
from certpca.io.readers.text import Text
from certpca.io.spelling import word_values
from certpca.io.table import Table, choose
from certpca.options import Reading

_NO_VALUES = (
    "It describes samples, but holds no values. GEO keeps those of sequencing in supplementary files."
)


def read_series_matrix(text: Text, options: Reading) -> Table:
    preamble = text.skip_to("!series_matrix_table_begin")
    lines = [line.strip() for line in preamble if options.labels and line.lstrip('"').startswith("!Sample_")]
    facts = sample_facts([next(csv.reader([line], delimiter=text.delimiter)) for line in lines])
    return _with_facts(text, options, facts)


def _with_facts(text: Text, options: Reading, facts: dict[str, Callable[[], list[str]]]) -> Table:
    grid = text.grid(options.decimal)
    if len(grid.lines) < 2:
        raise InputError(_NO_VALUES)
    return table_under(grid, 0, options, facts)


def read_soft(text: Text, options: Reading) -> Table:
    if preamble := text.skip_to("!dataset_table_begin"):
        return _with_facts(text, options, _subsets(preamble, next(text.rows(text.delimiter), (0, []))[1]))
    samples = list(_samples(text))
    platforms: dict[str, list[tuple[dict[str, str], dict[str, str]]]] = {}
    for about, values in samples:
        platforms.setdefault(about.get("platform_id", ""), []).append((about, values))
    if not platforms:
        raise InputError(_NO_VALUES)
    probes = {
        name: list(dict.fromkeys(probe for _, values in group for probe in values))
        for name, group in platforms.items()
    }
    key = choose(
        {name: (len(group), len(probes[name])) for name, group in platforms.items()}, options.key, "platform"
    )
    group = platforms[key]
    check_cells((len(probes[key]), len(group)), text.path, itemsize=16)
    rows = enumerate(([probe, *(values.get(probe, "") for _, values in group)] for probe in probes[key]), 1)
    body = grid_of(rows, ".", word_values(options), text.path, "Probe")
    facts = {name: ["", *(about.get(name, "") for about, _ in group)].copy for name in group[0][0]}
    table = table_of(
        body,
        ["ID_REF", *(about["name"] for about, _ in group)],
        replace(options, format="geo"),
        [],
        facts=facts,
    )
    return replace(table, format="soft", key=key if len(platforms) > 1 or options.key else None)


def _subsets(preamble: list[str], headings: list[str]) -> dict[str, Callable[[], list[str]]]:
    """A data set's groups of samples, by the type of group, such as "disease state"."""
    groups: dict[str, dict[str, str]] = {}
    for subset in "".join(preamble).split("^SUBSET")[1:]:
        fields = {name: value.strip() for name, value in re.findall(r"!subset_(\w+) = (.*)", subset)}
        members = dict.fromkeys(fields.get("sample_id", "").split(","), fields.get("description", ""))
        groups.setdefault(fields.get("type", ""), {}).update(members)
    return {name: [group.get(heading, "") for heading in headings].copy for name, group in groups.items()}


def _samples(text: Text) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Each sample that has a table: its attributes, and each probe's VALUE."""
    about: dict[str, str] = {}
    lines = (line.rstrip("\r\n") for line in text.lines())
    for line in lines:
        field, _, value = (part.strip() for part in line.partition("="))
        if (field := field.lower()) == "^sample":
            about = {"name": value}
        elif field.startswith("!sample_characteristics") and ": " in value:
            about.setdefault(*value.split(": ", 1))
        elif field == "!sample_table_begin":
            header = next(lines, "").upper().split("\t")
            if "VALUE" not in header or "ID_REF" not in header or "name" not in about:
                raise InputError("A sample's table lacks ID_REF, VALUE, or the ^SAMPLE line above it.")
            probe, column, values = header.index("ID_REF"), header.index("VALUE"), {}
            for row in lines:
                if row.lower().startswith("!sample_table_end"):
                    break
                if row.strip():
                    cells = row.split("\t") + [""] * len(header)
                    values[cells[probe]] = cells[column]
            else:
                raise InputError(f"It is cut short, in the table of {about['name']}.")
            yield about, values
        elif field.startswith("!sample_"):
            about.setdefault(field.removeprefix("!sample_"), value)
