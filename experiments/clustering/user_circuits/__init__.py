"""Clustering the systems that a user's own circuits prepare."""
