"""The units of time and of rate that a heading may name."""

import re
import unicodedata

_SECONDS = {
    "ps": 1e-12,
    "ns": 1e-9,
    "[uμ]s(ec)?|microseconds?": 1e-6,
    "ms(ec)?|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
}
_HERTZ = {"hz|cps": 1.0, "khz|kcps": 1e3, "mhz|mcps": 1e6}
_WORD = r"(?<![^\W\d_])(?:{})(?![^\W\d_])"


def seconds_of(heading: str) -> float | None:
    """The unit of time that ends a heading, as in "time (ms)", in seconds."""
    return _scale(heading, _SECONDS, r"\w.*{}[)\] ]*$")


def hertz_of(heading: str) -> float | None:
    """The unit of rate in a heading, as in "kHz", "counts/min" or "s^-1", in counts a second."""
    period = _scale(heading, _SECONDS, r"(/|per) *{0}[)\] ]*$|{0} *(\^|\*\*)? *[({{]?[-−]1")
    return _scale(heading, _HERTZ, "{}") if period is None else 1 / period


def is_time_in_brackets(heading: str) -> bool:
    """Whether a heading ends in a unit that suits an exposure, whatever its language."""
    return (_scale(heading, _SECONDS, r"[(\[] *{} *[)\]]$") or 0) >= 1e-3


def _scale(heading: str, units: dict[str, float], pattern: str) -> float | None:
    text = unicodedata.normalize("NFKC", heading).lower()
    matches = (
        s for unit, s in units.items() if re.search(pattern.format(_WORD.format(unit)), text)
    )
    return next(matches, None)
