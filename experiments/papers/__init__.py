"""The sections of the report on both papers, with a file for each chapter."""
