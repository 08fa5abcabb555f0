"""The design of experiments: which settings to measure, and how many shots each should get."""
