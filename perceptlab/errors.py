"""The errors that end a command with a message instead of a traceback."""

from collections.abc import Sequence


class UserError(Exception):
    """A mistake that the user can correct. The message names its cause; the exit status is 2."""


class Halt(Exception):  # noqa: N818 - a stop on request is no error
    """An end to the work that all processes have agreed on, with the exit status to give."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def bullets(lines: Sequence[object], most: int = 100) -> str:
    """Lay out a list as the end of a message."""
    rest = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in [*lines[:most], *rest])
