"""Packing tasks into jobs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.echo import echo

from qdecide.experiments.backends.packing import Capacity, Piece, pack

CAPACITY = st.builds(
    Capacity,
    rows=st.integers(1, 40),
    shots=st.integers(1, 80),
    total_shots=st.integers(20, 2000),
    row_cost=st.sampled_from([1e-3, 0.1, 10]),
)
SHAPES = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(1, 9), st.integers(1, 120)), max_size=6
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(SHAPES, CAPACITY, CAPACITY)
def test_every_shot_is_in_one_job_and_every_job_is_within_its_limits(shapes, a, b):
    tasks = [Piece(0, n, name, 0, rows, 0, shots) for n, (name, rows, shots) in enumerate(shapes)]
    covered, limits = [np.zeros(shape[1:], dtype=int) for shape in shapes], {"a": a, "b": b}
    jobs = pack(tasks, lambda circuit, delay: limits[circuit])
    for job in jobs:
        row_load = shot_load = 0
        for p in job.pieces:
            assert p.shots % job.shots == 0
            assert job.shots <= limits[p.circuit].shots
            rows, shots = np.arange(p.rows) + p.first_row, np.arange(p.shots) + p.first_shot
            covered[p.task][np.ix_(rows, shots)] += 1
            row_load += p.rows * p.shots / job.shots / limits[p.circuit].rows
            shot_load += p.rows * p.shots / limits[p.circuit].total_shots
        assert 0 < max(row_load, shot_load) < 1.0001
    assert all((table == 1).all() for table in covered)


@pytest.mark.parametrize(
    ("shapes", "blocks", "jobs"),
    [
        ([(1, 50 * k) for k in range(1, 82)] + [(4, 10_000)], 1, 1),
        ([(9, 1000), (2, 10_000)], 20, 1),
        ([(1, 250_000)], 1, 1),
        ([(81, 1000), (1, 1001)], 1, 2),
        ([(1, 900 + k) for k in range(81)], 1, 2),
        ([(1, 1_000_003)], 1, 2),
    ],
)
def test_unequal_shots_take_few_jobs(shapes, blocks, jobs):
    cost = echo(shapes, "aer", blocks, out=None).cost
    assert (cost.jobs, cost.shots) == (jobs, blocks * sum(rows * shots for rows, shots in shapes))
