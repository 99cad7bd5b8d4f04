"""Keeping a command at work when nobody reads its output any more."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


@contextmanager
def outliving_readers() -> Iterator[None]:
    """Within the block, drop what is printed once a pipe is closed or a terminal is gone."""
    out, err = _Dropping(sys.stdout), _Dropping(sys.stderr)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        out.flush()  # at the exit, a failed flush would change the status
        err.flush()


class _Dropping:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._or_drop():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._or_drop():
            self._stream.flush()

    @contextmanager
    def _or_drop(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
