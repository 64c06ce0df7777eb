"""Draw the pictures of the worked example and the README: python docs/pictures/make.py"""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_breast_cancer

import certpca
from certpca.report import plots


def draw(name, height, *panels):
    figure = Figure(figsize=(10, height), layout="constrained")
    for place, (plot, result) in enumerate(panels, 1):
        plot(result, figure.add_subplot(1, len(panels), place))
    path = Path(__file__).with_name(f"{name}.png")
    figure.savefig(path, dpi=120)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


data = load_breast_cancer(as_frame=True)
table = data.data.assign(diagnosis=data.target_names[data.target])
cancer = certpca.Instance.from_data(table, standardize=True, labels="diagnosis")

tuned = certpca.tune(cancer, k=range(4, 17, 4), r=[1, 2, 3], jobs=1)
solved = certpca.solve(cancer, k=16, r=2, rotate="varimax")
draw("tune", 3.6, (plots.plot_tuning, tuned))
draw("solve", 4.2, (plots.plot_loadings, solved), (plots.plot_scores, solved))
draw("alternatives", 4.8, (plots.plot_alternatives, certpca.alternatives(cancer, k=16, r=2)))
