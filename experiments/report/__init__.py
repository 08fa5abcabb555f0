"""Offline HTML reports, with their figures and numbers in files beside them."""
