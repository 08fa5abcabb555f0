"""`qdecide reproduce`: the sections of the report on both papers."""
