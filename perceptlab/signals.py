"""Turning Ctrl-C, SIGTERM, a hang-up and SLURM's warning signal into an orderly stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


@contextmanager
def handling(receive: Callable[[int, object], None]) -> Iterator[None]:
    """Give the stop signals to a function within the block. Under `nohup`, SIGHUP is none."""
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [number for number in STOP_SIGNALS if not (nohup and number == signal.SIGHUP)]
    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Interrupted(SystemExit):
    """A signal ended the command at once."""


class StopRequest:
    """While `deferred`, a signal is only noted in `number`; otherwise it ends the command."""

    def __init__(self) -> None:
        self.number = 0
        self.deferred = False

    def listening(self) -> AbstractContextManager[None]:
        """Handle the stop signals within the block."""
        return handling(self._receive)

    def _receive(self, number: int, frame: object) -> None:
        second_ctrl_c = number == self.number == signal.SIGINT
        if second_ctrl_c or not self.deferred:
            raise Interrupted(128 + number)
        self.number = number
