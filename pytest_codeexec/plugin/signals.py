"""Ends a run on SIGTERM and SIGHUP as on Ctrl-C, so that a cancelled CI job leaves its reports."""

import signal
import threading
from collections.abc import Generator
from functools import partial

import pytest


class Signals:
    """Handles those signals for as long as the session lasts."""

    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._ending = False
        if threading.current_thread() is not threading.main_thread():
            return
        for number in signal.valid_signals():
            ends_jobs = getattr(number, "name", "") in ("SIGTERM", "SIGHUP")
            # One that nohup ignores, or that another plugin handles, stays as it is.
            if ends_jobs and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, self._interrupt)
                session.config.add_cleanup(partial(signal.signal, number, signal.SIG_DFL))  # type: ignore[arg-type]

    def _interrupt(self, number: int, frame: object) -> None:
        """Interrupt once. CI sends several signals, and the later ones would cut a report short."""
        if not self._ending:
            self._ending = True
            name = signal.Signals(number).name
            self._session.shouldstop = name  # Python drops an exception raised in a finalizer.
            raise KeyboardInterrupt(name)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        """Ignore them while the reports are written."""
        self._ending = True
        return (yield)
