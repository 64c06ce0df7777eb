"""Where each matrix is published, and how that file becomes an array."""

import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import h5py
import numpy as np
import scipy.io
from scipy import sparse


class Source(NamedTuple):
    path: str  # owner/repository/commit/file
    sha256: str
    convert: Callable  # from the open file to the arrays by their keys, or to a sparse array


def matlab_matrix(file, key):
    return {"A": scipy.io.loadmat(file)[key]}


def matlab_data(file, dtype=None):
    return {"X": np.asarray(scipy.io.loadmat(file)["X"], dtype)}


def matlab_counts(file):
    return sparse.csr_array(scipy.io.loadmat(file)["X"])


def julia_matrix(file, key):
    """Correlations of constant features are NaN in the file, and 0 here, as in its authors' scripts."""
    with h5py.File(file) as stored:
        return {"A": np.nan_to_num(stored[key][()])}


def julia_correlations(file, key):
    """From the covariance, without its constant features."""
    C = julia_matrix(file, key)["A"]
    varying = np.flatnonzero(C.diagonal() > 0)
    spread = np.sqrt(C.diagonal()[varying])
    return {"A": C[np.ix_(varying, varying)] / spread / spread[:, None]}


def julia_literal(file, key):
    """A square matrix that is written out in a script. The script is only searched."""
    numbers = re.findall(r"-?[\d.]+", re.search(rf"{key}=\[(.*?);\]", file.read().decode(), re.DOTALL)[1])
    return {"A": np.array(numbers, float).reshape(round(len(numbers) ** 0.5), -1)}


def zipped_text(file, key):
    with zipfile.ZipFile(file) as archive, archive.open(key) as text:
        A = np.loadtxt(text, delimiter=",")
    return {"A": (A + A.T) / 2}


TPOWER = "vinyesm/fcgan/7690b6baf63e4fcfd70b7b9fcd13e63a44ca1ba7/TPower_1.0/experiments/SparsePCA"
SCALABLE = "ryancorywright/ScalableSPCA.jl/8e80cf30c54d3feed316baab9eb7482cb1efde96/data"
MULTIPLE = "ryancorywright/MultipleComponentsSoftware/734066b9fe46b13e0c190c74fc90943f17e48cf4"
WORDS = "yongchunli-13/Sparse-PCA/b002c0c534586707f8ed7b5de386d370e785d698/datasets"
FEATURES = "jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"

SOURCES = {
    "eisen1": Source(
        f"{TPOWER}/GeneData/data/EisenData.mat",
        "1cbad60e6df250ee40cfd0faf70520b8873d097bb7adb228c878672f64042a1f",
        partial(matlab_matrix, key="eisen1"),
    ),
    "eisen2": Source(
        f"{TPOWER}/GeneData/data/EisenData.mat",
        "1cbad60e6df250ee40cfd0faf70520b8873d097bb7adb228c878672f64042a1f",
        partial(matlab_matrix, key="eisen2"),
    ),
    "colon": Source(
        f"{TPOWER}/GeneData/data/CovColon.mat",
        "e78fe976abe0058a48b9ae25d9ab665da590cd4391179e0f2a502f164d5fb0de",
        partial(matlab_matrix, key="covcolon"),
    ),
    "lymphoma": Source(
        f"{TPOWER}/GeneData/data/LymphomaCov.mat",
        "870bd83be438fc8d444e1bfe6c94363786e8f7eaba2cda995b7a8b0d0c6cd9c3",
        partial(matlab_matrix, key="covlymph"),
    ),
    "pitprops": Source(
        f"{TPOWER}/Pitprops/data/pitprops.mat",
        "c84c074fe6a9b6dbae839a31e8668902e7e3d85b19e089ecc56c8d153eb55cb7",
        partial(matlab_matrix, key="corr_matrix_pitprops"),
    ),
    "communities": Source(
        f"{SCALABLE}/communities.jld",
        "b55a24bb1188496142536c17ac8c7c81dd8e4484e885b5d09b6a36ff7a4de231",
        partial(julia_matrix, key="normCommunities"),
    ),
    "arrhythmia": Source(
        f"{SCALABLE}/arrhythmia.jld",
        "4bc45ffcacc11af19afb018bbfc23852bb3c221a804343fce27b0c406dd25210",
        partial(julia_correlations, key="arrhythmia"),
    ),
    "reddit": Source(
        f"{WORDS}/Matrix_Reddit_2000_txt.zip",
        "dd8181f21c7c3cc95ab8dea70a4fef97a78fb457cd6770959ea0be49a94fce78",
        partial(zipped_text, key="Matrix_Reddit_2000_txt"),
    ),
    "prostate": Source(
        f"{FEATURES}/Prostate-GE.mat",
        "050b598534dbc662f23e30f39b41354b61d02ab8567837bcf9b1091c1c636ab4",
        matlab_data,
    ),
    "arcene": Source(
        f"{FEATURES}/arcene.mat",
        "779d678207b9a8c0ba8f2f5ecdb2216d9f98bf475ab040e806797efd36331bc5",
        matlab_data,
    ),
    "pcmac": Source(
        f"{FEATURES}/PCMAC.mat",
        "9999dfccf97ab88f87127dd3457da436acb75cda9f0af4750e7cae5fe1a31b25",
        matlab_counts,
    ),
    "allaml": Source(
        f"{FEATURES}/ALLAML.mat",
        "068afe0fe1021932e1e7d801294c267de8aeaa9d41899acfac024e72b0d44c1e",
        partial(matlab_data, dtype=np.float32),
    ),
    "glioma": Source(
        f"{FEATURES}/GLIOMA.mat",
        "c31cd32edd770c7a102729839e670e588bc959a591e0eae5a0676c9ca11d4c4f",
        partial(matlab_data, dtype=np.float32),
    ),
    "leukemia": Source(
        f"{FEATURES}/leukemia.mat",
        "eb92382fb77c968864cb0a92a2c77acde7f88ba7fe5fd5a64b98184e3a05269d",
        matlab_data,
    ),
    "yale": Source(
        f"{FEATURES}/Yale.mat",
        "cccd29abd2c520dd5cc8ff7645b422c2bdadd59406a6b6a0239143d9d44afcf3",
        matlab_data,
    ),
    "pie": Source(
        f"{FEATURES}/warpPIE10P.mat",
        "0d22b0e4fe224ea7347ae266370b6eb0d724d5fd0ad7da71261a58c24e08c3c2",
        matlab_data,
    ),
    "separate/wine": Source(
        f"{MULTIPLE}/createTable2_Alg1.jl",
        "35a6ce9aecc0808d03ce480190d29171d28004b6d72358a19c16c97ea2bca7ca",
        partial(julia_literal, key="normwine"),
    ),
    "separate/ionosphere": Source(
        f"{MULTIPLE}/data/ionosphere.jld",
        "1e51b91c52e982b40da99ad7b366db17e3e51ea2cd90decfd0ae0b6cb217c939",
        partial(julia_matrix, key="normionosphere"),
    ),
    "separate/lung": Source(
        f"{MULTIPLE}/data/lung.jld",
        "a17eeb3786c046de3c5e00f4ec65f557931e040504ec26810990fb114296823b",
        partial(julia_matrix, key="normlung"),
    ),
    "separate/geography": Source(
        f"{MULTIPLE}/data/geography.jld",
        "b5d28077f66908b960ec5454be13b2f242baecdcaeef649ad5593c68d5497484",
        partial(julia_matrix, key="normGeographic"),
    ),
    "separate/arrhythmia": Source(
        f"{MULTIPLE}/data/arrhythmia.jld",
        "4bc45ffcacc11af19afb018bbfc23852bb3c221a804343fce27b0c406dd25210",
        partial(julia_matrix, key="normArrhythmia"),
    ),
    "separate/voice": Source(
        f"{MULTIPLE}/data/voice.jld",
        "595374c03e3c764ddba217495e556f63e85e4928c7591db35c64bbc3574fb5b2",
        partial(julia_matrix, key="normvoice"),
    ),
    "separate/gait": Source(
        f"{MULTIPLE}/data/gait.jld",
        "21fe57b5406b0059d30500c8cc331a7bee31acf966331fa9c06aea3c0486140f",
        partial(julia_matrix, key="normgait"),
    ),
    "separate/gastro": Source(
        f"{MULTIPLE}/data/gastro.jld",
        "3f78e0a56e269731c730bc81aa269edabaf1f9439281c482fea1249291d2e694",
        partial(julia_matrix, key="normgastro"),
    ),
}
SOURCES |= {f"separate/{name}": SOURCES[name] for name in ("pitprops", "communities")}
