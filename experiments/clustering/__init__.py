"""Clustering, measured on circuits."""
