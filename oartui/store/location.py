"""Where the stored files are. Apart from `files`, which the shell runner loads without site-packages."""

from pathlib import Path

from platformdirs.unix import Unix


def state_folder() -> Path:
    # Not the platform's own class, which would move the files on macOS.
    return Unix("oartui").user_state_path
