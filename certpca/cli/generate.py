"""`certpca generate`."""

from typing import Any

import click

from certpca.cli.help import Command
from certpca.errors import InputError

_PARAMETERS = {
    "wigner": ("d", "s", "beta", "spike", "decay"),
    "three-peak": ("d", "beta"),
    "block-spiked": ("d", "block_size", "samples"),
}


@click.command(cls=Command, short_help="Write a random instance with planted components.")
@click.argument("name", type=click.Choice(list(_PARAMETERS)), metavar="NAME")
@click.argument("output", metavar="OUT.npz")
@click.option("--d", type=int, help="Features.  [default: wigner 2000, three-peak 5000, block-spiked 500]")
@click.option("--s", type=int, help="wigner: nonzero entries of the spike.  [default: 10]")
@click.option("--beta", type=float, help="wigner, three-peak: strength of the spike.  [default: 100]")
@click.option("--spike", metavar="SHAPE", help="wigner: flat, one-peak or power-law.  [default: flat]")
@click.option("--decay", type=float, help="power-law spike: the i-th entry goes as i^-decay.  [default: 1]")
@click.option("--block-size", type=int, help="block-spiked: features in each of two blocks.  [default: 10]")
@click.option("--samples", type=int, help="block-spiked: rows of data.  [default: 3000]")
@click.option("--seed", type=int, default=0, help="The same seed gives the same instance.")
def generate(name: str, output: str, seed: int, **flags: Any) -> None:
    """Write the random instance NAME: wigner, three-peak or block-spiked.

    The file also holds the planted components, so `certpca solve` reports how well it recovers them.

    \b
    Example:
      certpca generate wigner spiked.npz --d 2000 --s 10 --beta 100
      certpca solve spiked.npz --k 10 --primal tpm --bound none
    """
    import numpy as np

    from certpca.atomic import check_writable, replacing
    from certpca.cli.job import given
    from certpca.instance import generators
    from certpca.report.text import printable

    parameters = given(**flags)
    if stray := [key for key in parameters if key not in _PARAMETERS[name]]:
        raise InputError(f"{name} does not take {_flags(stray)}. It takes {_flags(_PARAMETERS[name])}.")
    if not output.lower().endswith(".npz"):
        raise InputError(f"The output must be an .npz file, not {output}.")
    check_writable(output)
    arrays: dict[str, Any]
    if name == "block-spiked":
        X, truth = generators.block_spiked_samples(**parameters, seed=seed)
        arrays, what = {"X": X, "truth": truth}, f"{len(X):,} samples of {len(truth):,} features"
    else:
        instance = (generators.wigner if name == "wigner" else generators.three_peak)(**parameters, seed=seed)
        arrays, what = {"A": instance.dense(), "truth": instance.truth}, f"a matrix of order {instance.d:,}"
    with replacing(output) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)
    planted = arrays["truth"].any(axis=1).sum()
    click.echo(printable(f"Wrote {output}: {what}. Planted features: {planted:,}."), err=True)


def _flags(keys: Any) -> str:
    return ", ".join("--" + key.replace("_", "-") for key in keys)
