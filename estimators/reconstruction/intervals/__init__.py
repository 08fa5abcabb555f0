"""Intervals for the quantities of an estimated state."""
