"""``projbench fetch``."""

from typing import Annotated

import typer

from projbench.errors import unknown_name


def fetch(datasets: Annotated[list[str], typer.Argument(metavar="DATASET...")]) -> None:
    """Download data sets ahead of time, into $PROJBENCH_DATA or your cache folder."""
    from projbench.data.catalogue import DATASET_NAMES, PUBLIC
    from projbench.data.downloads import data_folder

    for name in set(datasets) - set(DATASET_NAMES):
        raise unknown_name("data set", name, DATASET_NAMES)
    for name in datasets:
        if name in PUBLIC:
            PUBLIC[name].load()
        folder = data_folder() / name
        print(f"{name}: {f'ready in {folder}' if folder.exists() else 'needs no download'}")
