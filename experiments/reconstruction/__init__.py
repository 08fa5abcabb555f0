"""Tomography of a user's circuit, saved counts, and how an estimated state is shown."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
