"""What was measured and what was seen: effects, counts and calibrations."""
