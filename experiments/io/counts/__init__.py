"""Counts and calibrations from outside: files, and the results of other Qiskit tools."""
