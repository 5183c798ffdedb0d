"""Completion for bash and zsh, made from the parser. It asks no scheduler, so Tab never waits."""

import argparse

from oartui.cli.parser import build_parser

_BASH = """\
_oartui() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} last=${{COMP_WORDS[COMP_CWORD-1]}} command= choices each
    for each in "${{COMP_WORDS[@]:1:$((COMP_CWORD-1))}}"; do
        case $each in {commands}) command=$each; break ;; esac
    done
    case $last in
{values}
        *) case $command in
{options}
        esac ;;
    esac
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _oartui oartui
"""
_ZSH = "autoload -Uz compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n"


def print_completion(shell: str) -> int:
    parser = build_parser()
    subparsers = next(action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    parsers: dict[str, argparse.ArgumentParser] = {"''": parser, **subparsers.choices}
    values = {
        flag: " ".join(action.choices or ())
        for each in parsers.values()
        for action in each._actions
        for flag in action.option_strings
        if action.nargs != 0 and flag != "--array"  # a switch for some subcommands
    }
    options = []
    for name, each in parsers.items():
        flags = " ".join(flag for action in each._actions for flag in action.option_strings)
        words = " ".join(word for action in each._actions if not action.option_strings for word in action.choices or ())
        options.append(f"            {name}) [[ $word == -* ]] && choices='{flags}' || choices='{words}' ;;")
    script = _BASH.format(
        commands="|".join(subparsers.choices),
        values="\n".join(f"        {flag}) choices='{choices}' ;;" for flag, choices in values.items()),
        options="\n".join(options),
    )
    print(_ZSH * (shell == "zsh") + script, end="")
    return 0
