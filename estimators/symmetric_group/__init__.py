"""Representations of the symmetric group, and its Fourier transform."""
