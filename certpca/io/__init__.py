"""Reading inputs and solutions, and writing results."""

from certpca.io.instances import Instance, load
from certpca.io.results import check_output, csv_text, load_result, save
from certpca.io.scores import save_scores

__all__ = ["Instance", "check_output", "csv_text", "load", "load_result", "save", "save_scores"]
