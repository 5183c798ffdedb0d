"""The user's own regular expressions, which must not be able to stall the screen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from oartui.model.errors import InputError
from oartui.model.text import excerpt

MOST_SECONDS = 1.0
LONGEST_PATTERN = 1000


class Pattern:
    def __init__(self, text: str) -> None:
        """Compile the pattern. Raises `ValueError`, whose message says what was expected."""
        # Unlike `re`, `regex` has a time limit and lets other threads run. Few settings need it, so it is imported
        # late.
        import regex

        if len(text) > LONGEST_PATTERN:
            raise ValueError(f"a regular expression of at most {LONGEST_PATTERN:,} characters")
        try:
            self._compiled = regex.compile(text)
        except (regex.error, RecursionError) as error:
            raise ValueError(f"a regular expression ({error})") from None
        self.text = text
        self.groups: int = self._compiled.groups
        self._is_too_slow = False

    def find_all(self, lines: Sequence[str]) -> list[tuple[int, str]]:
        """The number of each line that matches, with the first group or else the whole match."""
        deadline = time.monotonic() + MOST_SECONDS * (1 + len(lines) / 10_000)
        found = []
        try:
            for number, line in enumerate(() if self._is_too_slow else lines):
                if match := self._compiled.search(line, timeout=max(deadline - time.monotonic(), 0.1), concurrent=True):
                    found.append((number, match[min(self.groups, 1)] or ""))
        except TimeoutError:
            self._is_too_slow = True  # or each of a thousand logs would take as long
        if self._is_too_slow:
            raise InputError(f"The pattern {excerpt(self.text)} in the settings takes too long. Make it simpler.")
        return found


@dataclass(frozen=True, slots=True)
class OwnCause:
    pattern: Pattern
    cause: str
    advice: str = ""
