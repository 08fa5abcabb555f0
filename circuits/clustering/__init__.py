"""The Schur transform, and the optimal clustering measurement built on it."""
