"""Circuits that measure a state for tomography, and that calibrate the measurement."""
