"""Telling tokens and passwords from other values, so that they are never shown."""

import re

MASK = "•••"
_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|API_?KEY|TOKEN$|(^|[_.-])(KEY|AUTH|PASS|PAT|WEBHOOK)($|[_.-])", re.IGNORECASE
)
_SECRET_VALUE = re.compile(
    r"://[^/\s:@]+:[^/\s@]+@|^(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abps]-|AKIA)[\w-]{16,}$"
)


def is_secret(name: str, value: str) -> bool:
    return bool(value and (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)))


def masked(name: str, value: str) -> str:
    return MASK if is_secret(name, value) else value
