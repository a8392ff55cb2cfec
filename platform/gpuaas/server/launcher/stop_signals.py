"""Turns SIGINT, SIGTERM and SIGHUP into one exception, so that a stop unwinds a start from wherever it is."""

import signal
from types import FrameType


class StopRequested(BaseException):
    def __init__(self, signum: int) -> None:
        self.signum = signum


class StopSignals:
    def __init__(self) -> None:
        self._received: int | None = None
        self._armed = True
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._handle)

    def check(self) -> None:
        """Python drops an exception that a handler raises inside a finalizer, so a long wait asks again."""
        if self._received is not None:
            raise StopRequested(self._received)

    def disarm(self) -> None:
        """A second Ctrl-C must not cut the clean-up short."""
        self._armed = False

    def _handle(self, signum: int, frame: FrameType | None) -> None:
        self._received = signum
        if self._armed:
            self.disarm()
            raise StopRequested(signum)
