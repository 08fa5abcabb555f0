"""The solver's clock, on a fake time that passes as the solver works."""

import math
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from minimax import oracles

from qdecide.estimators import exact_risk, minimax_estimator
from qdecide.estimators.minimax import StoppedShortWarning, risk_function, search, solver, stopping
from qdecide.estimators.progress import listening

SIC_20 = 0.244799


@pytest.fixture
def now(monkeypatch):
    """A time that moves on by one second whenever it is read."""
    fake = SimpleNamespace(monotonic=count().__next__)
    for module in (stopping, search):
        monkeypatch.setattr(module, "time", fake)
    return fake.monotonic


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3, 0.5, 0.8])
def test_the_solver_ends_in_time_with_bounds_that_hold(now, share):
    minimax_estimator("sic", 20, gap=1e-8)
    limit = share * (began := now())
    with pytest.warns(StoppedShortWarning, match="ran out of time"):
        found = minimax_estimator("sic", 20, gap=1e-8, time_limit=limit)
    assert now() - began <= 1.2 * limit
    worst = oracles.highest_over_states(
        risk_function(found), 2, np.random.default_rng(0), rounds=60
    )
    assert found.lower <= SIC_20 + 1e-6 <= worst <= found.upper + 1e-9 <= math.log(2) + 1e-8
    assert share < 0.5 or (found.upper_from, found.gap < 0.3) == ("search", True)


def test_the_largest_design_builds_no_table_without_time_for_it(now):
    with pytest.warns(StoppedShortWarning, match="ignores the data"):
        found = minimax_estimator("sic", 308, time_limit=10)
    assert (found.lower, found.upper, found.upper_from) == (0, math.log(2), "theorem")
    assert np.allclose(found.estimate([308, 0, 0, 0]), np.eye(2) / 2)


def test_progress_moves_forward_and_ends(now):
    seen = []
    with listening(lambda _, done, total: seen.append((done, total))):
        minimax_estimator("sic", 6)
    timed = [each for each in seen[:-1] if each != (0, 1)]
    assert all(before[0] < after[0] < after[1] for before, after in pairwise(timed))
    assert len(timed) > 100
    assert seen[-1] == (1, 1)


def test_the_interruptible_newton_step_is_the_active_set_one(monkeypatch):
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((80, 60)) * np.geomspace(1, 1e-3, 60)
    problem = factor @ factor.T, rng.standard_normal(80) / 30, rng.dirichlet(np.ones(80))
    exact = solver.newton_weights(*problem)
    monkeypatch.setattr(solver, "MAX_ACTIVE_SET", 0)
    assert 10 < (exact == 0).sum() < 70
    assert np.allclose(solver.newton_weights(*problem), exact, rtol=1e-5, atol=1e-9)
    assert minimax_estimator("sic", 10, gap=1e-7).lower == pytest.approx(0.360721, abs=2e-7)


@pytest.mark.parametrize(("name", "copies", "points"), [("sic", 40, 3), ("pauli", 90, 5)])
def test_the_risk_is_finite_where_the_counts_all_but_identify_a_pure_state(name, copies, points):
    states = oracles.random_states(points, 2, np.random.default_rng(1), 1)
    found = minimax_estimator(name, copies, family=states)
    assert exact_risk(found, states).max() == pytest.approx(found.upper, abs=1e-11)
