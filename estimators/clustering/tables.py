"""Decoding a small circuit by a table, which names a clustering for each of its outcomes."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.source import mean_states
from qdecide.estimators.measurements.channels import apply_to_each, linear_map
from qdecide.estimators.states import projectors


def noisy_mean_states(probes: ComplexArray, prepared: ComplexArray) -> ComplexArray:
    """Send `mean_states` through a noisy preparation, which is known by what it makes of probes.

    Args:
        probes: State vectors that fix a linear map, of shape (dim², dim).
        prepared: The density matrix that each probe becomes, at `[probe, system]`.

    Returns:
        The joint state of the systems in each of `all_clusterings`.
    """
    channels = [linear_map(projectors(probes), own) for own in prepared.swapaxes(0, 1)]
    return apply_to_each(channels, mean_states(len(channels), probes.shape[1]).astype(complex))


def table_success(probabilities: FloatArray, table: IntArray) -> float:
    """Compute a table's success, from the probability of each outcome in each clustering."""
    return float(probabilities[table, np.arange(len(table))].sum() / len(probabilities))
