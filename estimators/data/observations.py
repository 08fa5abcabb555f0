"""The number of systems behind a POVM's counts."""

from qdecide.estimators.data.forms import product_systems

__all__ = ["product_systems"]
