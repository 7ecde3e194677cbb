"""Writes docs/options.md from the programs' --help, or checks that it is current."""

import argparse
import difflib
import sys
from collections.abc import Iterable
from pathlib import Path

from declarations import Command, Option, read_commands

PAGE = Path(__file__).resolve().parents[2] / "docs/options.md"
REMEDY = "cmake --build build --target option_reference"
TRAINERS = ("train_vae", "train_dalle", "dalle train_clip")

INTRODUCTION = f"""\
# Options

Every command and flag, as `--help` gives them. `{REMEDY}`
writes this page from the declarations in the code.

A flag's name is also its key in a [config file](training.md). `N` is a whole number, `X` any
number, and a `LIST` has commas between its items. A flag without a value is a switch: it is off
unless a default is shown, and `--flag=false` turns it off.
"""


def link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(' ', '-')})"


def row(*cells: str) -> str:
    escaped = (cell.replace("|", r"\|").replace("*", r"\*") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def tables(options: Iterable[Option]) -> list[str]:
    """One for each group, whose name heads the first column."""
    groups: dict[str, list[str]] = {}
    for option in options:
        flag = f"{option.flag} {option.placeholder}".strip()
        rows = groups.setdefault(option.group, [])
        rows.append(row(f"`{flag}`", option.default, option.bounds, option.help))
    return [
        line
        for group, rows in groups.items()
        for line in (row(group, "Default", "Range", "Meaning"), "|---|---|---|---|", *rows, "")
    ]


def common_options(commands: list[Command]) -> list[Option]:
    """Those that are the same in every respect."""
    return [each for each in commands[0].options if all(each in c.options for c in commands)]


def page(commands: dict[str, Command]) -> str:
    everywhere = common_options(list(commands.values()))
    training = common_options([commands[name] for name in TRAINERS])

    lines = [INTRODUCTION, row("Command", "Does"), "|---|---|"]
    lines += [row(link(command.name), command.summary) for command in commands.values()]
    lines += ["", "## Every command", "", *tables(everywhere)]
    lines += ["## Every trainer", "", f"That is {', '.join(map(link, TRAINERS))}.", ""]
    lines += tables(option for option in training if option not in everywhere)
    for command in commands.values():
        trains = command.name in TRAINERS
        lines += [f"## {command.name}", "", command.summary]
        lines += [f"It also takes the options of {link('every trainer')}."] if trains else []
        lines += ["", f"- Usage: `{command.usage}`", f"- Example: `{command.example}`", ""]
        shown = training if trains else everywhere
        lines += tables(option for option in command.options if option not in shown)
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("--check", action="store_true", help="fail if the page would change")
    arguments = parser.parse_args()

    text = page(read_commands(arguments.programs))
    if not arguments.check:
        PAGE.write_text(text)
    elif (old := PAGE.read_text()) != text:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), text.splitlines(True)))
        print(f"{PAGE} is out of date. Run: {REMEDY}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
