"""The `qdecide` command. Its modules import heavy libraries only once a command runs."""
