"""The named numbers in one line of a log: pairs, dicts, JSON, and rows under a header."""

import re
from collections.abc import Sequence

from oartui.diagnosis.lines import bare
from oartui.diagnosis.metrics.counters import is_counter

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]{1,3})?"
_NUMBER = rf"[-+]?(?:{_DIGITS}|(?i:nan|inf(?:inity)?))"
_WRAPPER = r"(?:(?:tensor|Array|array|np\.float[0-9]+)\(\[?)?"
_VALUE = re.compile(rf"(?<=[\s=:\[(]){_WRAPPER}({_NUMBER})(%|m?s\b|(?: ?/ ?[0-9.]+))?(?![\w/-]|[.:][0-9])")
_WHOLE_NUMBER = re.compile(rf"({_NUMBER})%?")
_IN_A_DICT = re.compile(
    rf"""["']([^"']{{1,60}})["'] ?: ?(?:(\{{)|{_WRAPPER}["']?({_NUMBER})["']?(?=[\])]*(?:[,}}]|$)))|(\}})"""
)
_BAR = re.compile(r"[0-9]{1,3}%\|[^|]*\|[^\[]*\[[^,\]]*,[^,\]]*")
_FIELD_START = re.compile(r".*(?:[,;|\t\[\](){}*>]| {2,}| -+ |: |\w{6}\. )")
_NAME = re.compile(r"[^\W\d][\w./@'^-]*(?: [\w./@'^#-]+){0,3}(?:\([\w/%]{1,12}\))?")
_UNIT = re.compile(r" \([^()]{1,12}\)$")
_IN_BRACKETS = re.compile(r"(?<=\w)\([\w/%]{1,12}\)$")
_LEVEL = re.compile(r"^(?:INFO|DEBUG|WARNING|NOTICE)\b[ :]*")
_COLUMN = re.compile(r"#|[^\W\d][\w./@^()\[\]%'|*-]*")
_IN_A_BOX = re.compile(rf"[|│┃] *([^\W\d][\w./@ -]{{0,58}}?) *[|│┃] *({_NUMBER}) *[|│┃]")
_BAR_AFTER = re.compile(r"\)?: +[0-9]{1,3}%\|.*")
_BETWEEN_CELLS = re.compile(r"[,;\t│]|\| ")
_NO_NUMBER = re.compile(r"[0-9:.]+[A-Za-z]{0,2}|-+|N/A|None|T|F|True|False")
TELLING = re.compile(
    r"loss|acc|error|score|reward|energy|residual|résidu|perplex|rmse|bleu|rouge|recall|precision|miou|dice|psnr|ssim"
    r"|elbo|likelihood|fitness|objective|chi2|cost"
    r"|(?<![a-z])(?:err|ppl|mse|mae|auc|f1|iou|map|wer|nll|r2|lr|rew)(?![a-z])",
    re.IGNORECASE,
)
_NO_METRIC = re.compile(
    r"v_num|pid|p?port|rank|local_rank|line|version|(?:job|step|task|gpu|run)?[ _]?id|exit(?: ?code| status)?|errno"
    r"|timestamp|device|cuda|eta|.*(?:Error|Exception|Warning)",
    re.IGNORECASE,
)
_NO_NAMES = frozenset(
    ["in", "at", "to", "of", "by", "for", "from", "with", "is", "was", "and", "or", "took", "after", "than"]
)
_MOST_NAMES_IN_A_LINE = 60


def as_number(text: str) -> float | None:
    """Read a number, also one with Fortran's D for the exponent."""
    found = _WHOLE_NUMBER.fullmatch(text.strip())
    return float(re.sub(r"(?<=[0-9.])[dD]", "e", found[1]).replace(",", "")) if found else None


def named_values(line: str) -> dict[str, float]:
    text = bare(line)
    if boxed := _IN_A_BOX.fullmatch(text.strip()):
        return {boxed[1]: value} if (value := as_number(boxed[2])) is not None else {}
    start = re.search(r"""\{ ?["']""", text)
    before, inside = (text[: start.start()], text[start.start() :]) if start else (text, "")
    found = {**_pairs(before), **_of_dict(inside)}
    kept = [(name, value) for name, value in found.items() if value is not None and _is_a_metric(name)]
    return dict(kept[:_MOST_NAMES_IN_A_LINE])


def _is_a_metric(name: str) -> bool:
    return not _NO_METRIC.fullmatch(name) or (TELLING.search(name) is not None and not re.search("[a-z]Error", name))


def _of_dict(text: str) -> dict[str, float | None]:
    found = {}
    path: list[str] = []
    for key, opens, number, closes in _IN_A_DICT.findall(text):
        if opens:
            path.append(key)
        elif closes:
            del path[-1:]
        else:
            found[".".join([*path, key])] = as_number(number)
    return found


def _pairs(text: str) -> dict[str, float | None]:
    text = _BAR.sub(",", text) if "%|" in text else text
    has_fields = text.count("|") >= 2
    found = {}
    loose = {}
    position = 0
    for value in _VALUE.finditer(text):
        gap = text[position : value.start()][-60:]
        position = value.end()
        if name := _name_in(gap, has_fields, has_unit=value[2] in ("s", "ms")):
            found[name] = as_number(value[1])
        elif "." in value[1] and (word := re.fullmatch(r"[ ,;|]+([A-Za-z][\w/@-]*) +", gap)):
            loose[word[1]] = as_number(value[1])
    # A bare word before a number counts as its name only if the line also has clearly named values.
    return {**found, **{name: value for name, value in loose.items() if name not in _NO_NAMES}} if found else {}


def _name_in(gap: str, has_fields: bool, has_unit: bool) -> str | None:
    """Find a number's name in `gap`, the text between that number and the one before it."""
    ending = gap.rstrip(" \t[(")
    is_assigned = ending.endswith((":", "="))
    ending = _UNIT.sub("", ending.rstrip(" \t:="))
    start = _FIELD_START.match(_IN_BRACKETS.sub("", ending))
    field = _LEVEL.sub("", ending[start.end() if start else 0 :].strip(" -#"))
    words = field.split()
    if not words or not _NAME.fullmatch(" ".join(words[-4:])):
        return None
    last = words[-1]
    if is_counter(last) and (len(words) == 1 or not is_assigned):
        return last
    if is_assigned and gap.endswith("=") and not gap.endswith(" ="):
        is_qualified = len(words) == 2 and re.fullmatch(r"(?i:train\w*|val\w*|test|eval|mean|avg|best|total)", words[0])
        return field if is_qualified else last
    if is_assigned or (has_fields and not has_unit):
        return field if len(words) <= 4 else " ".join(words[-2:]) if TELLING.search(last) else None
    if has_unit or not (TELLING.search(last) or re.fullmatch(r"[a-z]+_[a-z_0-9]+", last)):
        return None
    return field if len(words) <= 2 else last


def _cells(line: str) -> list[str]:
    text = _BAR_AFTER.sub("", bare(line)).strip(" #|│\t")
    if _BETWEEN_CELLS.search(text):
        return [cell.strip(' "') for cell in _BETWEEN_CELLS.split(text)]
    return text.split()


def row_of(line: str) -> list[float | None] | None:
    """Read the line as a row of numbers, if it is one. A label and other cells, such as times, give None."""
    cells = _cells(line)
    numbers = [as_number(cell.partition("/")[0]) for cell in cells]
    others = [cell for cell, number in zip(cells[1:], numbers[1:], strict=True) if number is None]
    count = len(numbers) - numbers.count(None)
    is_labelled = numbers[:1] == [None]
    is_a_row = count >= (3 if is_labelled else 2) and count > len(others) and all(map(_NO_NUMBER.fullmatch, others))
    return numbers if is_a_row and not (is_labelled and (" " in cells[0] or "=" in cells[0])) else None


def header_of(line: str, row: Sequence[float | None]) -> Sequence[str] | None:
    """Read the line as the header of `row`, if it is one. The row's label may lack a column name."""
    for cells in (_cells(line), re.split(r" {2,}", bare(line).strip(" #"))):
        is_named = all(_COLUMN.fullmatch(cell.replace(" ", "_")) for cell in cells)
        names = ["", *cells] if row[0] is None and len(cells) == len(row) - 1 else cells
        if len(names) == len(row) and is_named and len(set(names)) == len(row):
            return names
    return None
