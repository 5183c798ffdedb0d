"""Splitting a log into events: tracebacks, runtimes' reports, error lines, and launchers' echoes of them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from oartui.diagnosis.failure.phrases import GOES_ON
from oartui.diagnosis.failure.signs import EXCEPTION, Sign, Weight, Words, sign_of
from oartui.diagnosis.lines import bare, rank_of, shape_of

MOST_QUOTED = 3
_LONGEST_JUDGED = 400
_LONGEST_BLOCK = 600
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
_RAISED = re.compile(rf"{EXCEPTION}|(?:\w+\.)*[A-Z]\w*[a-z]\w*: |(?:[a-z_]\w*\.)+\w+(?::|$)|[A-Z][a-z]+[A-Z]\w+$")
_CHAINED = re.compile(r"The above exception was the direct cause|During handling of the above exception")
_AT_EXIT = re.compile(r"Exception ignored |Error in atexit|--- Logging error|Error in sys\.excepthook")
_IN_A_WORKER = re.compile(r"Exception in thread |Process \S+:$")
_OUTERMOST = re.compile(r'in (?:<module>|_run_module_as_main)$|^File "<string>"')
_GOES_ON_BELOW = re.compile(r"(?::|\.\.\.)$|^(?:Caught \w+ in |Original Traceback)")
_RULE = re.compile(r"-{20,}$|={20,}$")
_BOX_EDGES = "|│*% \t"
_DRAWING = re.compile(r"^(?:[\\/_|O]+ +)+(?=\S)")
_DEEPER_CAUSE = re.compile(r"(?:Caused by|nested task error): ")
_JAVA_EXCEPTION = re.compile(r"(?:[a-z]\w*\.){2,}[\w$]*(?:Exception|Error)\b")
_OF_A_LIBRARY = re.compile(r"/lib(?:64)?/python|-packages/|<frozen")
_SAYS_NOTHING = re.compile(r"(?:src_\w+|mpi_rank|message): |FATAL CALLED FROM FILE|\w+: error:$|\W*$")
# The lines from one of these markers to the next error come from the launcher or the workflow engine.
_OPENS_AN_EPILOGUE = re.compile(r"ChildFailedError|^Error in rule|^ERROR ~|MPI_ABORT was|BAD TERMINATION|Primary job")

_sign_of = lru_cache(maxsize=2048)(sign_of)


@dataclass(frozen=True, slots=True)
class Event:
    weight: Weight
    quote: tuple[str, ...]
    """The lines to show the user, with the error message first."""
    first: int
    last: int
    """`first` and `last` are the line numbers that the event spans."""
    is_crash: bool = False
    may_be_caught: bool = False
    """Whether a program would print the same lines after catching the error."""


class ParsedLog:
    """The events of a log, in order, and the program's ordinary lines between them."""

    def __init__(self, lines: Sequence[str]) -> None:
        lines = tuple(line for line in lines if bare(line).strip())
        self.lines = lines
        self._ranks = [rank_of(line) for line in lines]
        self._bare = [bare(line) for line in lines]
        self.texts = [line.strip() for line in self._bare]
        self.events: list[Event] = []
        self.ordinary: list[int] = []
        self._taken: set[int] = set()
        self._is_in_epilogue = False
        self._shapes = [shape_of(text) for text in self.texts]
        self._repeats = Counter(self._shapes)
        self._plain_shapes: set[str] = set()
        for number in range(len(lines)):
            if number not in self._taken:
                self._read(number)

    def is_work(self, number: int) -> bool:
        """Whether the line looks like one of many from a program's main loop."""
        return self._repeats[self._shapes[number]] >= 3 and any(map(str.isdigit, self.texts[number]))

    def _read(self, number: int) -> None:
        text = self.texts[number]
        if self._shapes[number] in self._plain_shapes:  # most lines repeat a known shape, and skip the patterns
            self._take_ordinary(number)
        elif _TRACEBACK.search(text):
            self._take_traceback(number)
        elif sign := _sign_of(text[:_LONGEST_JUDGED]):
            self._take_sign(number, sign)
        else:
            self._plain_shapes.add(self._shapes[number])
            self._take_ordinary(number)

    def _take_ordinary(self, number: int) -> None:
        if self.is_work(number):
            self._is_in_epilogue = False
        if not self._is_in_epilogue:
            self.ordinary.append(number)
        elif self.texts[number + 1 : number + 2] == ["Work dir:"] and self._is_reported(number):
            self._add(Event(Weight.HINT, (self.texts[number],), number, number))

    def _add(self, event: Event) -> None:
        if event.weight is Weight.ECHO:
            self._is_in_epilogue |= _OPENS_AN_EPILOGUE.search(event.quote[0]) is not None
        self.events.append(event)

    def _take_sign(self, number: int, sign: Sign) -> None:
        text = self.texts[number]
        if sign.weight is Weight.NOISE:
            self._take_noise(number)
            return
        if sign.weight is Weight.HINT and self._is_in_epilogue and not self._is_reported(number):
            return
        last = self.events[-1] if self.events else None
        if sign.words is Words.ABOVE:
            self._take_words_above(number)
        elif sign.words is Words.BELOW:
            below = self._take_below(number, 2)
            self._add(Event(sign.weight, (*below, text.strip(_BOX_EDGES)), number, number + len(below), sign.is_crash))
        elif (deeper := _DEEPER_CAUSE.match(text)) and last and last.weight >= Weight.ERROR:
            self._extend_last(number, text[deeper.end() :])
        elif _JAVA_EXCEPTION.match(text) and last and last.weight is Weight.ERROR and last.last == number - 1:
            self._extend_last(number, text)  # the logger's line above announced this exception
        else:
            self._take_line(number, sign)

    def _is_reported(self, number: int) -> bool:
        """Whether the line is part of a task's own output, as repeated by a workflow engine."""
        return "Command error:" in self.texts[max(number - 20, 0) : number]

    def _take_noise(self, number: int) -> None:
        if not self._is_boxed(number):
            return
        for later in range(number + 1, min(number + 40, len(self.texts))):
            if _RULE.match(self.texts[later]):
                self._taken.update(range(number, later))
                return

    def _is_boxed(self, number: int) -> bool:
        """Whether the line opens one of MPI's warnings, which stand between two rows of dashes."""
        return number > 0 and self.texts[number].startswith("WARNING") and bool(_RULE.match(self.texts[number - 1]))

    def _take_line(self, number: int, sign: Sign) -> None:
        text = self.texts[number].strip("|│ ")
        if sign.weight is Weight.ECHO:
            if text.startswith(("Execution halted", "Exécution arrêtée")):
                self._halt()
            self._add(Event(Weight.ECHO, (text,), number, number))
            return
        if remark := self._remark_of_r(number):
            self._taken.update(range(number, remark + 1))
            self._add(Event(sign.weight, (text, self.texts[remark]), number, remark, may_be_caught=True))
            return
        is_cut_short = _GOES_ON_BELOW.search(text) or re.search(r"^There are not|following error|^Error: *$", text)
        below = self._take_below(number, 2) if is_cut_short else self._take_indented(number)
        event = Event(sign.weight, (text, *below), number, number + len(below), sign.is_crash)
        self._add(replace(event, may_be_caught=sign.weight < Weight.FATAL))

    def _remark_of_r(self, number: int) -> int | None:
        """Find the line with a tidyverse error's real message: the last one marked with "!"."""
        if not re.fullmatch(r"Err(?:or|eur)\b.*:", self.texts[number]):
            return None
        later = range(number + 1, min(number + 10, len(self.texts)))
        return max((each for each in later if self.texts[each].startswith("! ")), default=None)

    def _take_below(self, number: int, most: int) -> tuple[str, ...]:
        found: list[str] = []
        for later in range(number + 1, min(number + 7, len(self.texts))):
            text = _DRAWING.sub("", self.texts[later].strip(_BOX_EDGES))
            sign = _sign_of(text[:_LONGEST_JUDGED])
            if _TRACEBACK.search(text) or (sign and sign.weight is Weight.ECHO):
                break
            is_aside = bool(_SAYS_NOTHING.match(text)) or (sign is not None and sign.weight is Weight.NOISE)
            if len(found) == most or (found and (is_aside or (sign and sign.words is not Words.HERE))):
                break
            self._taken.add(later)
            if not is_aside:
                found.append(text)
        return tuple(found)

    def _take_indented(self, number: int) -> tuple[str, ...]:
        """Take the indented lines that continue a message, but not stack frames, which explain nothing."""
        found: list[str] = []
        depth = _depth(self._bare[number])
        for later in range(number + 1, min(number + MOST_QUOTED, len(self.texts))):
            text = self.texts[later]
            if _depth(self._bare[later]) <= depth and not text.startswith(("! ", "ℹ ")):
                break
            sign = _sign_of(text[:_LONGEST_JUDGED])
            if self.is_work(later) or (sign and sign.weight not in (Weight.HINT, Weight.ERROR)):
                break
            found.append(text)
            self._taken.add(later)
        return tuple(found)

    def _take_words_above(self, number: int) -> None:
        """Record an error whose message is on the line above, as MATLAB and Gaussian print it."""
        last = self.events[-1] if self.events else None
        if last and last.weight is Weight.FATAL and number - last.last <= 3:
            self.events[-1] = replace(last, last=number + 1)
        elif number:
            if last and last.last == number - 1:
                self.events.pop()
            quote = (self.texts[number - 1], self.texts[number])
            self._add(Event(Weight.FATAL, quote, number - 1, number + 1, is_crash=True))
        if self.texts[number].startswith("Error in"):
            self._taken.add(number + 1)  # the line of code

    def _extend_last(self, number: int, cause: str) -> None:
        """Add a deeper cause to the last event, since Java names the deepest cause last."""
        last = self.events[-1]
        self.events[-1] = replace(last, quote=(cause, last.quote[-1]), last=number)

    def _halt(self) -> None:
        """Mark R's last error as fatal. R prints the same error if it goes on, and may give the reason after it."""
        for place in range(len(self.events) - 1, max(len(self.events) - 8, -1), -1):
            error = self.events[place]
            if re.match(r"Err(?:or|eur)\b", error.quote[0]):
                later = self.events[place + 1 :]
                is_vague = re.search("connection|connexion|non-zero|load failed", " ".join(error.quote))
                reasons = [each.quote[0] for each in later[-1:] if is_vague]
                quote = (*reasons, *error.quote)[:MOST_QUOTED]
                last = later[-1].last if later else error.last
                self.events[place:] = [Event(Weight.FATAL, quote, error.first, last, is_crash=True)]
                return

    def _take_traceback(self, number: int) -> None:
        own = self._lines_of_its_rank(number)
        raised = next((each for each in own if self._is_raised(each, number)), None)
        if raised is None:
            return
        self._taken.update(each for each in own if each <= raised)
        before = self._text_before(number)
        if _AT_EXIT.match(before):
            self._forget(number - 1)
            return
        text = self.texts[raised].lstrip("| ")
        below = () if _is_echo(text) else self._take_rest_of_message(raised)
        is_in_a_worker = _IN_A_WORKER.match(before) is not None
        is_logged = self._is_logged(number) or is_in_a_worker
        is_outermost = _OUTERMOST.search(self.texts[own[0]]) is not None or "╭" in self.texts[number]
        frames = [self.texts[each] for each in own if each < raised and self.texts[each].startswith('File "')]
        # Libraries' threads often die at exit, and do no harm.
        is_own_worker = is_in_a_worker and not all(map(_OF_A_LIBRARY.search, frames))
        is_crash = is_own_worker or (is_outermost and not is_logged)
        weight = Weight.ECHO if _is_echo(text) else Weight.ERROR if is_logged else Weight.FATAL
        event = Event(weight, (text, *below), number, raised + len(below), is_crash, may_be_caught=True)
        if chain := _CHAINED.match(before):
            self._chain(event, is_direct=chain[0].startswith("The above"))
        elif before.startswith("-- Process") or self.texts[number].startswith("Original"):
            self._chain(event, is_direct=False)
        else:
            if is_logged and self.events and self.events[-1].last == number - 1:
                event = replace(event, first=self.events.pop().first)
            self._add(event)

    def _take_rest_of_message(self, raised: int) -> tuple[str, ...]:
        if self.texts[raised].endswith("Graph execution error:"):  # TensorFlow's message follows a second traceback
            later = range(raised + 1, min(raised + _LONGEST_BLOCK, len(self.texts)))
            if node := next((each for each in later if self.texts[each].startswith("[[{{node")), None):
                self._taken.update(range(raised, node + 1))
                return (self.texts[node - 1],)
        if self.texts[raised].endswith(":"):
            return self._take_below(raised, 2)
        following = "".join(self.texts[raised + 1 : raised + 2])
        sign = _sign_of(following[:_LONGEST_JUDGED])
        says_more = sign is not None and sign.weight is Weight.HINT and not GOES_ON.search(following)
        return self._take_below(raised, 1) if says_more else ()

    def _lines_of_its_rank(self, number: int) -> list[int]:
        """The next lines from the same rank. Ranks that fail together interleave their output."""
        rank = self._ranks[number]
        later = range(number + 1, min(number + _LONGEST_BLOCK, len(self.texts)))
        return [each for each in later if self._ranks[each] == rank and each not in self._taken]

    def _is_raised(self, number: int, start: int) -> bool:
        is_outdented = _depth(self._bare[number]) <= _depth(self._bare[start])
        return is_outdented and _RAISED.match(self.texts[number].lstrip("| ")) is not None

    def _text_before(self, number: int) -> str:
        earlier = range(number - 1, max(number - 40, -1), -1)
        return next((self.texts[each] for each in earlier if self._ranks[each] == self._ranks[number]), "")

    def _is_logged(self, number: int) -> bool:
        """Whether a traceback was printed by `logging.exception`, which puts a line of its own before it."""
        before = self._text_before(number)
        return re.search(r"\b(?:ERROR|WARNING)\b", before) is not None and (
            GOES_ON.search(before) is not None or _OUTERMOST.search(self.texts[number + 1]) is None
        )

    def _forget(self, number: int) -> None:
        if self.events and self.events[-1].first == number:
            self.events.pop()
        if self.ordinary[-1:] == [number]:
            self.ordinary.pop()

    def _chain(self, event: Event, is_direct: bool) -> None:
        """Merge exceptions that were raised from each other into one event, which quotes the first and the last."""
        places = range(len(self.events) - 1, max(len(self.events) - 4, -1), -1)
        place = next((each for each in places if self.events[each].may_be_caught), None)
        if place is None:
            self._add(event)
            return
        earlier = self.events.pop(place)
        if earlier.weight is Weight.ECHO or (event.weight is not Weight.ECHO and not is_direct):
            quote = (*event.quote[:2], earlier.quote[-1])
        elif event.weight is Weight.ECHO:
            quote = earlier.quote
        else:
            quote = (*earlier.quote[:2], *event.quote)[:MOST_QUOTED]
        weight = max(event.weight, earlier.weight)
        is_crash = event.is_crash or (earlier.is_crash and not is_direct)
        self._add(Event(weight, tuple(dict.fromkeys(quote)), earlier.first, event.last, is_crash, True))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_echo(text: str) -> bool:
    sign = _sign_of(text[:_LONGEST_JUDGED])
    return sign is not None and sign.weight is Weight.ECHO
