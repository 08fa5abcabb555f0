"""Circuits that prepare the inputs of a process, and measure its outputs."""
