"""Unicode's normal forms and properties. Saved models depend on every choice here."""

import re
import unicodedata
from functools import cache
from typing import Any, Literal

_LONG_RUN = re.compile(r"([^\0-\u02ff]{200})")


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Sorting combining marks is quadratic, so long runs go in pieces."""
    if unicodedata.is_normalized(form, text):
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))


@cache
def pattern(text: str) -> Any:
    """Unlike `re`, this knows scripts and marks. It is slow to load, so that waits for a use."""
    import regex

    return regex.compile(text)
