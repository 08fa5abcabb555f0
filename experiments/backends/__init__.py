"""Backends: finding one, compiling for it and drawing shots from it."""
