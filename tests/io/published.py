"""One table of counts, written as each field's programs write theirs."""

import gzip

import h5py
import numpy as np
import scipy.io
from scipy import sparse

from certpca import Instance

X = np.random.default_rng(0).integers(0, 500, size=(6, 9)) * (np.random.default_rng(1).random((6, 9)) < 0.8)
GENES, SAMPLES = [f"g{j}" for j in range(9)], [f"GSM{i}" for i in range(6)]
GROUPS = ["ill"] * 3 + ["well"] * 3


def same(instance, values):
    return instance.matrix.digest(2) == Instance.from_data(np.asarray(values, float)).matrix.digest(2)


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def by_gene(corner, before=(), after=(), samples=SAMPLES):
    """Genes in rows. `before` and `after` are (heading, cell) pairs of annotations, with {} for the row."""
    header = [corner, *(name for name, _ in before), *samples, *(name for name, _ in after)]

    def cells(pairs, j):
        return [cell.format(1000 * j * j + 7) for _, cell in pairs]

    return lines(
        [header, *([gene, *cells(before, j), *X[:, j], *cells(after, j)] for j, gene in enumerate(GENES))]
    )


def family():
    def sample(i):
        table = lines([["ID_REF", "VALUE", "P"], *([GENES[j], X[i, j], 0.5] for j in np.roll(range(9), i))])
        about = f"^SAMPLE = {SAMPLES[i]}\n!Sample_characteristics_ch1 = state: {GROUPS[i]}\n"
        return f"{about}!sample_table_begin\n{table}!sample_table_end\n"

    platform = "^PLATFORM = GPL1\n!platform_table_begin\nID\tSPOT\ng0\t1\n!platform_table_end\n"
    return "^SERIES = GSE1\n" + platform + "".join(map(sample, range(6)))


def arff(rows):
    attributes = "".join(f"@ATTRIBUTE '{gene}' NUMERIC\n" for gene in GENES)
    return f"% one, two, three\n@RELATION r\n{attributes}@attribute 'its kind' {{1,2}}\n@DATA\n% 1,2\n{rows}"


def pairs(row, first, mark):
    return [f"{j + first}{mark}{x}" for j, x in enumerate(row) if x]


PLACE = [("Chr", "1"), ("Start", "{}"), ("End", "1{}"), ("Strand", "+"), ("Length", "{}")]
LISTS = [(f"List {i}", "1;22;{};4;5;6" + ";7" * i) for i in range(4)]
SURVEY = ["StartDate", "Progress", "Duration (in seconds)", "ResponseId", "Q0", "Q0_Page Submit", *GENES]

# name: the format, and the text
TEXTS = {
    "series matrix": (
        "geo",
        '!Series_title\t"A "quoted" word"\n!Sample_characteristics_ch1\t'
        + lines([[f'"state: {group}"' for group in GROUPS]])
        + f"!series_matrix_table_begin\n{by_gene('ID_REF')}!series_matrix_table_end\n",
    ),
    "data set": (
        "soft",
        "^DATASET = GDS1\n"
        + "".join(
            f"^SUBSET = s\n!subset_description = {GROUPS[i]}\n!subset_type = state\n"
            f"!subset_sample_id = {','.join(SAMPLES[i : i + 3])}\n"
            for i in (0, 3)
        )
        + "!dataset_table_begin\n"
        + by_gene("ID_REF", [("IDENTIFIER", "{}")], [("Gene ID", "{}")])
        + "!dataset_table_end\n",
    ),
    "family": ("soft", family()),
    "GCT 1.2": ("gct", "#1.2\n9\t6\n" + by_gene("Name", [("Description", "{}")])),
    "GCT with a stray quote": ("gct", "#1.2\n9\t6\n" + by_gene("Name", [("Description", '"5 prime" end')])),
    "GCT 1.3": (
        "gct",
        "#1.3\n9\t6\t2\t2\n"
        + by_gene("id", [("entrez", "{}"), ("symbol", "s")]).replace(
            "\n", "\n" + lines([["dose", "na", "na", *range(6)], ["state", "na", "na", *GROUPS]]), 1
        ),
    ),
    "featureCounts": (
        "featurecounts",
        '# Program:featureCounts; Command:"a" "b"\n' + by_gene("Geneid", PLACE),
    ),
    "HTSeq": (
        "htseq",
        by_gene("") + lines([[name, *range(900, 906)] for name in ("__no_feature", "__ambiguous")]),
    ),
    "MaxQuant": (
        "maxquant",
        by_gene(
            "Protein IDs",
            [("Peptides", "{}"), ("Intensity a", "{}")],
            LISTS,
            [f"LFQ intensity {s}" for s in SAMPLES],
        ),
    ),
    "BIOM": (
        "biom",
        "# Constructed from biom file\n" + by_gene("#OTU ID", after=[("taxonomy", "k__A; p__B")]),
    ),
    "PLINK": (
        "plink",
        lines(
            [
                ["FID IID PAT MAT SEX PHENOTYPE", *GENES],
                *([f"{i % 2} {SAMPLES[i]} 0 0 1 -9", *X[i]] for i in range(6)),
            ],
            " ",
        ),
    ),
    "Qualtrics": (
        "qualtrics",
        lines(
            [
                SURVEY,
                [f'"About\n{name}"' for name in SURVEY],
                ['"{""ImportId"":""k""}"'] * len(SURVEY),
                *(
                    ["2020-01-02", 100, 77 * i, SAMPLES[i], '"1,3"' if i else 2, i / 4, *X[i]]
                    for i in range(6)
                ),
            ],
            ",",
        ),
    ),
    "ARFF": ("arff", arff(lines([[*row, "'1' % a remark"] for row in X], ", "))),
    "sparse ARFF": ("arff", arff("".join("{" + ", ".join(pairs(row, 0, " ")) + "}\n" for row in X))),
    "LIBSVM": ("libsvm", lines([["+1" if i < 3 else "-1", *pairs(X[i], 1, ":")] for i in range(6)], " ")),
}


def save_10x(folder, prefix="", types=("Gene Expression",) * 9):
    scipy.io.mmwrite(folder / f"{prefix}matrix.mtx", sparse.coo_array(X.T))
    features = lines(
        [f"ENSG{j}", gene, kind] for j, (gene, kind) in enumerate(zip(GENES, types, strict=True))
    )
    (folder / f"{prefix}features.tsv.gz").write_bytes(gzip.compress(features.encode()))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(SAMPLES))


def save_10x_hdf5(path, group, names):
    stored = sparse.csc_array(X.T)
    with h5py.File(path, "w") as file:
        for part in "data", "indices", "indptr", "shape":
            file[f"{group}/{part}"] = getattr(stored, part)
        file[f"{group}/barcodes"], file[f"{group}/{names}"] = np.bytes_(SAMPLES), np.bytes_(GENES)
