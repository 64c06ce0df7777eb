"""The parts of `certpca.tune`: the samples and their folds, the fits, the processes and the choice."""
