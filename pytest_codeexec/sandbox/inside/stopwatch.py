"""Charges a job for wall-clock time, less the time in which the host kept it from running."""

import time

LONGEST_GAP_S = 0.05
"""The keeper looks far more often. If it could not, the whole run was frozen or starved."""


class Stopwatch:
    """Adds up a job's time, one look at a time."""

    def __init__(self) -> None:
        self.is_running = False
        self.watched_s = 0.0
        """Wall-clock time since the job was handed over, without the time that we were frozen."""
        self._looked = time.monotonic()
        self._unexcused_s = self._busy_s = self._charged_s = 0.0

    def start(self, started_at: float) -> None:
        self.is_running = True
        self._looked = max(self._looked, started_at)

    def interval_s(self) -> float:
        """Return the time since the last `advance`."""
        return max(0.0, time.monotonic() - self._looked)

    def advance(self, interval_s: float, waited_s: float, ran_s: float) -> None:
        """Book an interval, in which the job waited for a processor and ran for so long."""
        self._looked += interval_s
        self.watched_s += min(interval_s, LONGEST_GAP_S)
        if self.is_running:
            self._unexcused_s += min(interval_s - waited_s, LONGEST_GAP_S)
            self._busy_s += min(interval_s, ran_s)

    def skip(self) -> None:
        """Charge nothing for the time since the last `advance`."""
        self._looked = time.monotonic()

    def booked_s(self) -> float:
        """Return the charge up to the last `advance`."""
        # A job whose own processes crowd each other out still pays for the time that it ran.
        return max(self._unexcused_s, self._busy_s)

    def charged_s(self) -> float:
        """Return the charge up to now. It never falls, though a wait may be booked late."""
        if self.is_running:
            unexcused_s = self._unexcused_s + min(self.interval_s(), LONGEST_GAP_S)
            self._charged_s = max(self._charged_s, unexcused_s, self._busy_s)
        return self._charged_s
