"""The named values in a shell line: `--lr 0.1`, `--lr=0.1` and `lr=0.1`. Changing one leaves the rest as it is."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from oartui.model.secrets import MASK, is_secret
from oartui.model.text import decode, encode
from oartui.submission.shell_syntax import inner_line, nodes_under, parse, text_of, unquoted, words_of

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME = r"[A-Za-z_][\w./-]*"
_JOINED = re.compile(rf"([-+]{{0,2}}({_NAME})=)(.*)", re.DOTALL)
_OPTION = re.compile(rf"--?({_NAME})")
_NUMBER = re.compile(r"-?\.?[0-9].*")
_NO_PROGRAM = ": "
"""This comes before a line, so that its first word is parsed as an argument."""


class Argument(NamedTuple):
    name: str
    value: str
    lead: str
    """How it is spelled up to its value, such as `--lr ` or `lr=`."""
    start: int
    end: int
    """Its place in the encoded line."""

    @property
    def is_plain(self) -> bool:
        """Whether it is surely a parameter. `python -u fit.py` only looks like one."""
        return not re.fullmatch(r"-[^-]\S* ", self.lead) or bool(_NUMBER.fullmatch(self.value))

    def spelled(self, value: str) -> str:
        return self.lead + shlex.quote(value)


def arguments_in(line: str) -> list[Argument]:
    """Return them in order, followed by those of each line that is passed to a shell."""
    own, inner = _parsed(line)
    return [*own, *(argument for word in inner for argument in arguments_in(unquoted(word)))]


def values_in(line: str) -> dict[str, str]:
    """Return the value that each name is given last, which is the one that counts for most programs."""
    return {argument.name: argument.value for argument in arguments_in(line)}


def with_values(line: str, values: Mapping[str, str]) -> str:
    """Give each of those names its new value, wherever the line has the name."""
    own, inner = _parsed(line)
    edits = [(each.start, each.end, each.spelled(values[each.name])) for each in own if each.name in values]
    for word in inner:
        changed = with_values(unquoted(word), values)
        if changed != unquoted(word):
            edits.append((*_span(word, word), _quoted_like(word, changed)))
    return _edited(line, edits)


def without(line: str, names: Iterable[str]) -> str:
    dropped = set(names)
    return _edited(line, [(each.start, each.end, "") for each in _parsed(line)[0] if each.name in dropped]).strip()


def without_secrets(line: str) -> str:
    """Return the line as it may be shown."""
    return with_values(line, {each.name: MASK for each in arguments_in(line) if is_secret(each.name, each.value)})


def _parsed(line: str) -> tuple[list[Argument], list["Node"]]:
    arguments: list[Argument] = []
    inner = []
    for node in nodes_under(parse(_NO_PROGRAM + line)):
        if node.type == "variable_assignment":
            arguments += _among([node])
        elif node.type == "command":
            words = words_of(node)
            passed = inner_line(words)
            inner += [passed] if passed else []
            arguments += _among([word for word in words if word != passed])
    return sorted(arguments, key=lambda each: each.start), inner


def _among(words: list["Node"]) -> Iterator[Argument]:
    texts = [unquoted(word) for word in words]
    for place, (word, text) in enumerate(zip(words, texts, strict=True)):
        if joined := _JOINED.fullmatch(text):
            yield Argument(joined[2], joined[3], joined[1], *_span(word, word))
        elif (option := _OPTION.fullmatch(text)) and place + 1 < len(words):
            value = texts[place + 1]
            if not value.startswith("-") or _NUMBER.fullmatch(value):
                yield Argument(option[1], value, f"{text} ", *_span(word, words[place + 1]))


def _span(first: "Node", last: "Node") -> tuple[int, int]:
    return first.start_byte - len(_NO_PROGRAM), last.end_byte - len(_NO_PROGRAM)


def _quoted_like(word: "Node", text: str) -> str:
    """Within double quotes, the outer shell expands the variables, and must go on doing so."""
    is_expanded = text_of(word).startswith('"') and "$" in text_of(word)
    return '"' + text.replace('"', '\\"') + '"' if is_expanded else shlex.quote(text)


def _edited(line: str, edits: list[tuple[int, int, str]]) -> str:
    """Of two edits that overlap, as in `--opt lr=1`, the one that starts first is made."""
    data = encode(line)
    pieces = []
    done = 0
    for start, end, text in sorted(edits):
        if start >= done:
            pieces += [data[done:start], encode(text)]
            done = end
    return decode(b"".join([*pieces, data[done:]]))
