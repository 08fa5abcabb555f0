"""The clustering paper on arrays: success rates, costs, optimal guesses and classical rules."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
