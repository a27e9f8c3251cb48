"""Running cells in parallel. Workers only compute: the caller's process writes every file."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Generator
from concurrent.futures import BrokenExecutor

import joblib

from rimjax.experiment.cells import Cell, failure, perform
from rimjax.experiment.measures import Row
from rimjax.experiment.schema import Parallel

Results = Generator[tuple[Cell, list[Row]], None, None]

_LOOPBACK = "127.0.0.1"


def results_of(cells: list[Cell], parallel: Parallel) -> Results:
    """Each cell with its rows, as they end."""
    if cells:
        workers = min(parallel.workers or joblib.cpu_count(), len(cells))
        if parallel.backend == "dask":
            yield from _on_dask(cells, workers, parallel.address)
        else:
            yield from _on_joblib(cells, workers)


def _on_joblib(cells: list[Cell], workers: int) -> Results:
    # One cell to a batch, so that each is saved as soon as it ends.
    pool = joblib.Parallel(workers, batch_size=1, return_as="generator_unordered")
    try:
        with warnings.catch_warnings():
            # joblib replaces a worker whose compiled code has grown, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield from pool(joblib.delayed(perform)(cell) for cell in cells)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a worker process died, perhaps for lack of memory. Finished cells are kept: "
            "run again, with fewer --workers"
        ) from error


def _on_dask(cells: list[Cell], workers: int, address: str | None) -> Results:
    try:
        from distributed import Client, LocalCluster, as_completed
    except ModuleNotFoundError:
        raise ValueError(
            "the dask backend needs the extra rimjax[dask]: pip install distributed"
        ) from None

    with contextlib.ExitStack() as stack:
        cluster = address or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                # The scheduler serves HTTP even without a dashboard; port 0 never collides.
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            )
        )
        client = stack.enter_context(Client(cluster))
        pending = dict(zip(client.map(perform, cells, pure=False), cells))
        for future in as_completed(pending):
            cell, error = pending.pop(future), future.exception()
            yield (cell, failure(error)) if error else future.result()
