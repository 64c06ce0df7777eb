"""A task that a helper process can import."""

import os


def hold_this_process(home, name, folder, budget):
    """In the process `home`, wait until a helper has done the task called last."""
    if os.getpid() == home:
        while not (folder / "last").exists() and not budget.interrupt.wait(0.01):
            pass
    elif name == "die":
        os._exit(1)
    else:
        (folder / name).touch()
    return os.getpid()
