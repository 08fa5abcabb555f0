"""Put a home-made estimator on trial: its worst risk, a better one, and the minimax bound."""

import numpy as np

from qdecide.estimators import bloch_state, measurement_design, minimax_estimator
from qdecide.estimators.minimax import dominating_estimator, worst_case


class Clipped:
    """Linear inversion of four shots on each Pauli axis, pulled back to the radius 0.95."""

    design = measurement_design("pauli", 12)

    def estimate(self, counts):
        bloch = (counts[..., 0::2] - counts[..., 1::2]) / self.design.shots
        length = np.linalg.norm(bloch, axis=-1, keepdims=True)
        return bloch_state(bloch * 0.95 / np.maximum(length, 0.95))


own = Clipped()
better = dominating_estimator(own)
print(f"Clipped inversion: worst risk {worst_case(own).risk:.4f} nats")
print(f"A Bayes estimator is better at every state, by {-better.excess:.4f} or more")
print(f"Its worst risk is {worst_case(better).risk:.4f}")
print(f"No estimator gets below {minimax_estimator(own.design).lower:.4f}")
