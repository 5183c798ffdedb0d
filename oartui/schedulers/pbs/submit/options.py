"""The options of `qsub` and `msub`, from a script, a command line or the user."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from oartui.model.errors import InputError
from oartui.model.text import excerpt
from oartui.schedulers.pbs.flavour import Flavour

_NEXT_RESOURCE = re.compile(r",\s*(?=[A-Za-z][\w.-]*(?:=|$))")


@dataclass(slots=True)
class Options:
    values: dict[str, str | None] = field(default_factory=dict)
    """By flag, with None for a switch."""
    resources: dict[str, str] = field(default_factory=dict)
    """All the `-l` lists as one."""
    dependencies: list[str] = field(default_factory=list)
    repeated: list[tuple[str, str]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def add(self, flag: str, value: str | None) -> list[str]:
        """Returns the names of what had another value before."""
        if value is not None and flag in ("-l", "-W") and value.startswith("depend=") and value.count("=") == 1:
            self.dependencies += value.removeprefix("depend=").split(",")
        elif value is not None and flag == "-l":
            new = dict(item.partition("=")[::2] for item in _NEXT_RESOURCE.split(value.strip(", ")))
            replaced = [name for name in new if self.resources.get(name, new[name]) != new[name]]
            self.resources.update(new)
            return replaced
        elif value is not None and flag in ("-W", "-v", "-L"):
            if (flag, value) not in self.repeated:
                self.repeated.append((flag, value))
        else:
            earlier = self.values.get(flag, value)
            self.values[flag] = value
            return [flag] if earlier != value else []
        return []

    def pairs(self) -> list[tuple[str, str | None]]:
        """All but the dependencies and the unknown words."""
        resources = [("-l", f"{name}={value}" if value else name) for name, value in self.resources.items()]
        return [*self.values.items(), *resources, *self.repeated]

    def argv(self) -> list[str]:
        return [*(word for pair in self.pairs() for word in pair if word is not None), *self.unknown]


def split_options(flavour: Flavour, words: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Flags and their values, as getopt finds them. A word that is no known option comes with the flag ""."""
    rest = iter(words)
    for word in rest:
        letters = word[1:] if word.startswith("-") else ""
        tail = letters.lstrip(flavour.switches)
        if not letters or (tail and tail[0] not in flavour.valued):
            yield "", word
            continue
        yield from ((f"-{letter}", None) for letter in letters[: len(letters) - len(tail)])
        if tail:
            value = tail[1:] or next(rest, None)
            if value is None:
                raise InputError(f"The option -{tail[0]} lacks its value.", "options")
            yield f"-{tail[0]}", value


def add_words(flavour: Flavour, words: Iterable[str], options: Options) -> Options:
    for flag, value in split_options(flavour, words):
        if flag:
            options.add(flag, value)
        else:
            options.unknown.append(value or "")
    return options


def words_of(phrases: Sequence[str]) -> list[str]:
    """Each of the user's options is a phrase such as `-m abe`, or else one word."""
    words = []
    for phrase in phrases:
        try:
            words += shlex.split(phrase) if re.match(r"\s*--?[\w-]+\s", phrase) else [phrase]
        except ValueError:
            raise InputError(f"The option {excerpt(phrase)} has an unclosed quote.", "options") from None
    return words


@lru_cache(maxsize=1024)
def submitted_command(flavour: Flavour, arguments: str) -> str | None:
    """The script in a job's recorded arguments. Their quotes are lost, so two spare words name nothing for sure."""
    try:
        spare = [word for flag, word in split_options(flavour, arguments.split()) if not flag and word]
    except InputError:
        return None
    return shlex.quote(spare[0]) if len(spare) == 1 and not spare[0].startswith("-") else None
