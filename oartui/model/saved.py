"""Text files as editors and spreadsheets save them."""

import errno
import math
import re
from pathlib import Path
from typing import NamedTuple

_ENCODINGS = {"utf_8": None, "utf_16": "UTF-16", "cp1252": "Windows-1252", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16"}
"""The likeliest first, each with its name for people."""


class SavedText(NamedTuple):
    text: str
    """With plain line ends, and no byte order mark."""
    encoding: str | None
    """Unless it is UTF-8."""

    def notes(self, name: object) -> list[str]:
        """For the user, since another encoding may pass for Windows-1252."""
        if self.encoding is None:
            return []
        return [f"{name} was read as {self.encoding}. If its letters come out wrong, save it as UTF-8."]


def read_saved_file(path: Path, largest: int) -> SavedText:
    """Raises `OSError`, also for a file that is too large or is no text."""
    with open(path, "rb") as file:
        data = file.read(largest + 1)
    if len(data) > largest:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {largest >> 20} MiB")
    try:
        return decode_saved_file(data)
    except UnicodeError as error:
        raise OSError(errno.EILSEQ, str(error)) from None


def decode_saved_file(data: bytes) -> SavedText:
    """Raises `UnicodeError` for what is no text in any of the usual encodings."""
    from charset_normalizer import from_bytes  # 15 ms, and most starts read no file

    # Its own ranking goes by how language-like the result is, and takes 1 short UTF-8 table in 13 for Windows-1252.
    readings = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False)
    best = min(readings, key=lambda each: ("\0" in str(each), list(_ENCODINGS).index(each.encoding)), default=None)
    if best is None:
        raise UnicodeError("it is not a text file in UTF-8, UTF-16 or Windows-1252")
    text = re.sub(r"\r+\n|\r", "\n", str(best).lstrip("\ufeff"))
    return SavedText(text, _ENCODINGS[best.encoding])
