"""Our dark and light themes, Textual's own, and the terminal's own colours for NO_COLOR."""

import os
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from oartui.model.wording import choices_hint
from oartui.settings.values import Settings
from oartui.ui.kit.spans import Painted

# These are all in the 256-colour palette, so that most terminals show them as they are.
_COLOURS = {
    "dark": {
        "text": "#d0d0d0", "page": "#121212", "bar": "#262626", "cursor": "#005f87", "on_cursor": "#ffffff",
        "resting": "#3a3a3a", "muted": "#949494", "faint": "#585858", "accent": "#5fafff", "good": "#5fd787",
        "warn": "#ffd75f", "bad": "#ff8787", "held": "#d7afff", "alarm": "#870000",
    },
    "light": {
        "text": "#262626", "page": "#ffffff", "bar": "#e4e4e4", "cursor": "#afd7ff", "on_cursor": "#000000",
        "resting": "#dadada", "muted": "#626262", "faint": "#b2b2b2", "accent": "#005faf", "good": "#005f00",
        "warn": "#875f00", "bad": "#af0000", "held": "#8700af", "alarm": "#af0000",
    },
}  # fmt: skip


def textual_theme(name: str) -> Theme:
    colours = _COLOURS[name]
    return Theme(
        name,
        primary=colours["accent"],
        foreground=colours["text"],
        background=colours["page"],
        surface=colours["bar"],
        panel=colours["resting"],
        success=colours["good"],
        warning=colours["warn"],
        error=colours["bad"],
        dark=name == "dark",
        variables={
            "block-cursor-background": colours["cursor"],
            "block-cursor-foreground": colours["on_cursor"],
            "block-cursor-blurred-background": colours["cursor"],
            "block-cursor-blurred-foreground": colours["on_cursor"],
        },
    )


def _inks(colours: Mapping[str, str]) -> dict[str, Style]:
    roles = ("muted", "faint", "accent", "good", "warn", "bad", "held")
    return {
        **{role: Style(color=colours[role]) for role in roles},
        "": Style(),
        "page": Style(color=colours["text"], bgcolor=colours["page"]),
        "bar": Style(bgcolor=colours["bar"]),
        "strong": Style(bold=True),
        "key": Style(color=colours["accent"], bold=True),
        "cursor": Style(color=colours["on_cursor"], bgcolor=colours["cursor"], bold=True),
        "match": Style(color="#000000", bgcolor="#ffd75f"),
        "resting": Style(bgcolor=colours["resting"]),
        "alarm": Style(color="#ffffff", bgcolor=colours["alarm"], bold=True),
    }


INKS = {name: _inks(colours) for name, colours in _COLOURS.items()}
THEMES = (*_COLOURS, *sorted(name for name in BUILTIN_THEMES if "ansi" not in name))
PLAIN_INKS = {
    **dict.fromkeys(INKS["dark"], Style()),
    **dict.fromkeys(("strong", "key", "accent", "bad"), Style(bold=True)),
    **dict.fromkeys(("cursor", "alarm", "match"), Style(reverse=True)),
    "resting": Style(underline=True),
}


def inks_of(app: App[Any]) -> Mapping[str, Style]:
    return INKS.get(app.theme) or (_inks_of_textuals(app.theme) if app.theme in THEMES else PLAIN_INKS)


@cache
def _inks_of_textuals(name: str) -> dict[str, Style]:
    made = BUILTIN_THEMES[name].to_color_system().generate()
    page = Color.parse(made["background"])
    text = Color.parse(made["foreground"])
    roles = {
        "accent": "text-primary",
        "good": "text-success",
        "warn": "text-warning",
        "bad": "text-error",
        "held": "text-accent",
    }
    colours = {role: (page + Color.parse(made[variable])).hex6 for role, variable in roles.items()}
    shares = {"page": 0, "bar": 0.1, "resting": 0.2, "faint": 0.35, "muted": 0.7, "text": 1, "on_cursor": 1}
    colours |= {role: page.blend(text, share).hex6 for role, share in shares.items()}
    return _inks({**colours, "cursor": page.blend(Color.parse(made["primary"]), 0.4).hex6, "alarm": "#870000"})


def check_theme(settings: Settings) -> None:
    if settings.theme not in (None, *THEMES):
        raise settings.error(
            "theme", f"there is no theme '{settings.theme}'; {choices_hint(settings.theme or '', THEMES)}"
        )


def styled(painted: Painted, inks: Mapping[str, Style], width: int) -> list[Segment]:
    """Turn a line into Textual's segments, cut or padded to `width`."""
    line, fill = painted
    base = inks["page"] + inks[fill]
    segments = []
    for ink, spans in groupby(line, itemgetter(1)):  # fewer segments make every later step cheaper
        style = base + (ink if isinstance(ink, Style) else inks[ink])
        segments.append(Segment("".join(text for text, _ in spans), style))
    return Segment.adjust_line_length(segments, width, base)


def theme_for(remembered: object) -> str:
    """The theme that was last chosen, or else the one that suits the terminal's background, if that is known."""
    if remembered in THEMES:
        return str(remembered)
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else "dark"
