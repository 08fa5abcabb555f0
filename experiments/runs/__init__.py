"""Studies, and the runs that carry them out, keep them on disk and resume them."""
