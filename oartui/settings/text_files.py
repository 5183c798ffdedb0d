"""Reading a text file that the user maintains on this machine, such as the settings or a template."""

import errno
from pathlib import Path

from oartui.model.decoding import DecodedText, decode_file


def read_text_file(path: Path, largest: int) -> DecodedText:
    """Raises `OSError`, also if the file has more than `largest` bytes or is not text."""
    with open(path, "rb") as file:
        data = file.read(largest + 1)
    if len(data) > largest:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {largest >> 20} MiB")
    try:
        return decode_file(data)
    except UnicodeError as error:
        raise OSError(errno.EILSEQ, str(error)) from None
