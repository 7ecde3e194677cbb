"""Reads the programs' commands and options from their --help."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = ("train_vae", "train_dalle", "generate", "dalle")


@dataclass(frozen=True)
class Option:
    group: str
    flag: str
    placeholder: str
    default: str
    bounds: str
    help: str


@dataclass
class Command:
    name: str  # "train_vae" or "dalle doctor"
    summary: str
    usage: str
    example: str
    options: list[Option]


def help_of(folder: Path, name: str) -> str:
    program, *subcommand = name.split()
    return subprocess.check_output([folder / program, *subcommand, "--help"], text=True)


def cut(pattern: str, text: str) -> tuple[str, str]:
    """The pattern's group, or nothing, and the text without the match."""
    match = re.search(pattern, text)
    return (match[1], text[: match.start()] + text[match.end() :]) if match else ("", text)


def read_option(group: str, entry: str) -> Option:
    head, text = re.split(r"\s{2,}", entry, maxsplit=1)
    flag, _, placeholder = head.partition(" ")
    bounds, text = cut(r" \[(\S+ to \S+)\]", " ".join(text.split()))
    default, text = cut(r" \(default: (.*)\)$", text)
    return Option(group, flag, placeholder, default, bounds, text)


def read_command(folder: Path, name: str) -> Command:
    text = help_of(folder, name)
    parts = re.fullmatch(r"(.+?)\n+Usage:\n  (.+?)\n\n(.+)\nExample:\n  ([^\n]+)\n", text, re.S)
    if not parts:
        raise ValueError(f"{name} --help needs a summary, a usage, options and an example")
    summary, usage, body, example = parts.groups()
    ungrouped, *groups = re.split(r"^ (\S.*) options:\n", body, flags=re.M)
    if ungrouped.strip():
        raise ValueError(f"{name} has options outside any group. Call begin_group first.")
    options = [
        read_option(group, entry)
        for group, entries in zip(groups[::2], groups[1::2], strict=True)
        for entry in re.split(r"^(?:  -\w, | {6})(?=--)", entries, flags=re.M)[1:]
    ]
    return Command(name, summary, usage, example, options)


def read_commands(folder: Path) -> dict[str, Command]:
    """Every command of the programs in the folder, by name."""
    subcommands = re.findall(r"^  (\w+)", help_of(folder, "dalle"), re.M)
    names = [name for name in PROGRAMS if name != "dalle"]
    names += [f"dalle {subcommand}" for subcommand in subcommands]
    return {name: read_command(folder, name) for name in names}
