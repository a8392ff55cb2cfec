"""A command's connection to the server, and to the person at the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import typer

from gpuaas.cli.output import BAD_INPUT, fail, plain, say

if TYPE_CHECKING:
    from gpuaas.client import Client

_PATIENCE_S = 20  # long enough for a web process to restart, and short enough for a mistyped address


@contextmanager
def connected(url: str | None = None, api_key: str | None = None) -> Iterator["Client"]:
    """An error of the SDK inside it ends the command with its message."""
    from gpuaas.client import Client, ClientError

    told: set[str] = set()

    def tell_once(error: ClientError, delay_s: float) -> None:
        if str(error) not in told:
            told.add(str(error))
            say(f"{error} Trying again.", colour="yellow")

    try:
        with Client(url, api_key, patience_s=_PATIENCE_S, on_retry=tell_once) as cloud:
            yield cloud
    except ClientError as error:
        fail(str(error), *getattr(error, "__notes__", ()))


def currency_of(cloud: "Client") -> str:
    """Empty for a key that may not read the balance."""
    from gpuaas.client import Forbidden

    with suppress(Forbidden):
        return cloud.balance().currency
    return ""


def agrees(question: str, *, yes: bool, default: bool = True) -> bool:
    """With nobody to ask, the answer is no."""
    return yes or (sys.stdin.isatty() and typer.confirm(plain(question), default=default, err=True))


def confirm(question: str, *, yes: bool, default: bool = True) -> None:
    if not (yes or sys.stdin.isatty()):
        fail("There is no terminal to ask on, so nothing was done. Add -y to go ahead.", status=BAD_INPUT)
    if not agrees(question, yes=yes, default=default):
        fail("Nothing was done.")


def read_secret(label: str) -> str:
    """From a prompt or a pipe. An argument would be left in the shell's history, and shown by `ps`."""
    if sys.stdin.isatty():
        return str(typer.prompt(plain(label), hide_input=True, err=True))
    try:
        value = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        fail(f"{label}: standard input is not UTF-8 text. Encode binary data with base64.", status=BAD_INPUT)
    if "\n" not in value[:-1]:  # the newline that `echo` adds. A file of several lines, such as a key, keeps its last.
        value = value.removesuffix("\n").removesuffix("\r")
    return value or fail(f"{label}: standard input is empty.", status=BAD_INPUT)
