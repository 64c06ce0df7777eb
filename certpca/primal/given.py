"""A solution whose loadings are taken as they are."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.instance import Instance
from certpca.primal.solution import Solution


def as_given(instance: Instance, support: Indices, V: Floats) -> Solution:
    return Solution(support, V, np.einsum("ij,ij->j", V, instance.block(support, support) @ V))
