"""The Kemeny ranking as a linear program whose triangle constraints are added as they break."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from rimjax._clock import Clock
from rimjax.search.kemeny_kernels import broken_triangles

_COST_SCALE = 1e4  # HiGHS's tolerances are absolute


class TriangleProgram:
    """One variable for each pair i < j that some constraint names: is i ahead of j?"""

    def __init__(self, margins: np.ndarray, max_triangles: int, clock: Clock) -> None:
        self.margins, self.max_triangles, self.clock = margins, max_triangles, clock
        self.ahead = (margins >= 0).astype(float)
        self.triangles = np.zeros((0, 3), np.int64)
        self.transitive = False

    def tighten(self, max_nodes: int = 0) -> Iterator[float]:
        """Yield lower bounds on the regret until no triangle is broken or a budget runs out.

        With `max_nodes` the variables are whole, and each solve may branch that often.
        """
        must_solve = bool(max_nodes and len(self.triangles))
        while True:
            room = self.max_triangles - len(self.triangles)
            broken = broken_triangles(self.ahead, room + 1)
            self.transitive = not len(broken)
            if len(broken) > room or (self.transitive and not must_solve):
                return
            self.triangles, must_solve = np.vstack([self.triangles, broken]), False
            bound, solved = self._solve(max_nodes)
            yield bound
            if not solved:
                self.transitive = False
                return

    def rounded_order(self) -> np.ndarray:
        upper = np.triu(self.ahead, 1)
        return np.argsort(upper.sum(axis=0) + np.triu(1 - upper, 1).sum(axis=1), kind="stable")

    def _solve(self, max_nodes: int) -> tuple[float, bool]:
        from scipy import optimize, sparse

        n, rows = len(self.margins), len(self.triangles)
        cells = self.triangles[:, [0, 1, 0]] * n + self.triangles[:, [1, 2, 2]]
        pairs, columns = np.unique(cells.ravel(), return_inverse=True)
        matrix = sparse.csr_array((np.tile([1.0, 1, -1], rows), columns, 3 * np.arange(rows + 1)))
        gain = self.margins.ravel()[pairs]
        scale = _COST_SCALE / np.abs(self.margins).max()
        options = {"presolve": bool(max_nodes), "time_limit": max(self.clock.remaining, 1e-3)}
        if max_nodes:
            options |= {"node_limit": max_nodes, "mip_rel_gap": 0}
        result = self._await(
            lambda: optimize.milp(
                -gain * scale,
                constraints=optimize.LinearConstraint(matrix, 0, 1),
                bounds=optimize.Bounds(0, 1),
                integrality=int(max_nodes > 0),
                options=options,
            )
        )
        if result.x is not None:
            self.ahead.ravel()[pairs] = result.x
        least = result.fun if result.success else result.mip_dual_bound if max_nodes else None
        bound = 0.0 if least is None else np.maximum(gain, 0).sum() + least / scale
        return bound, result.success

    def _await(self, call: Callable[[], Any]) -> Any:
        """HiGHS cannot be interrupted, so it runs in a thread that can be left behind."""
        outcome: Future[Any] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        while not wait([outcome], timeout=0.1).done:
            self.clock.check("solving a linear program", 0)
        return outcome.result()
