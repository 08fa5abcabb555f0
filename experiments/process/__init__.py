"""Process tomography: a channel and its intervals, from a circuit or from saved counts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
