"""Small changes to modules as they are imported, so that samples behave the same in every run."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

from . import denylist

SEMAPHORE_BYTES = 32
DEFAULT_RECURSION_LIMIT = 1000
LARGEST_C_INT = 2**31 - 1

_runner_frames = 0


def hide_runner_frames() -> None:
    """Keep the frames below the sample from being charged to its recursion limit."""
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit
    sys.getrecursionlimit = lambda: get_limit() - _runner_frames
    sys.setrecursionlimit = lambda limit: set_limit(min(limit + _runner_frames, LARGEST_C_INT))


def start_counting_frames(limit: int | None) -> None:
    """Set the recursion limit, as if the program began where this is called."""
    global _runner_frames
    _runner_frames = 0
    frame: FrameType | None = sys._getframe()
    while frame:
        _runner_frames += 1
        frame = frame.f_back
    sys.setrecursionlimit(limit or DEFAULT_RECURSION_LIMIT)


def seed_random() -> None:
    sys.modules["random"].seed(0)


def lift_digit_limit() -> None:
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)


def forgive_stack_requests() -> None:
    """Ignore a sample's `setrlimit` on its stack, a habit of contest programs."""
    if sys.platform == "win32":
        return
    import resource

    real = resource.setrlimit

    def setrlimit(kind: int, limits: tuple[int, int], /) -> None:
        if kind != resource.RLIMIT_STACK:
            real(kind, limits)

    resource.setrlimit = setrlimit


class Adjuster:
    """A finder that sees every module's first import."""

    def __init__(self, protections: tuple[str, ...]) -> None:
        self._after: dict[str, Callable[[Any], None]] = {
            "numpy.random": lambda module: module.seed(0)
        }
        if sys.platform == "linux":
            self._after["multiprocessing"] = _prefer_fork
        out_of_bounds = "seccomp" in protections and "namespaces" not in protections
        if out_of_bounds or (sys.platform == "linux" and not os.path.isdir("/dev/shm")):
            # /dev/shm is the host's here or, as on AWS Lambda, missing.
            self._after["_multiprocessing"] = _use_unnamed_semaphores
            self._after["multiprocessing.heap"] = lambda heap: heap.Arena._dir_candidates.clear()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        denylist.check(name)
        if name not in self._after:
            return None
        specs = (f.find_spec(name, path, target) for f in sys.meta_path if f is not self)
        spec = next(filter(None, specs), None)
        if spec:
            spec.loader = _ThenAdjust(spec.loader, self._after[name])  # type: ignore[assignment]
        return spec


class _ThenAdjust:
    def __init__(self, loader: Any, adjust: Callable[[Any], None]) -> None:
        self._loader, self._adjust = loader, adjust

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._loader.exec_module(module)
        self._adjust(module)


def _prefer_fork(multiprocessing: Any) -> None:
    """Make `fork` the default. Other methods import the sample, which is in no file."""
    context = multiprocessing.context
    context._default_context._default_context = context._concrete_contexts["fork"]


def _use_unnamed_semaphores(module: Any) -> None:
    """Keep each semaphore in memory that forks share, instead of in a file in /dev/shm."""
    before, denylist.allowed = denylist.allowed, {"*"}
    import ctypes
    import mmap

    denylist.allowed = before
    real, pages = module.SemLock, []

    class SemLock(real):  # type: ignore[misc, valid-type]
        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            pages.append(mmap.mmap(-1, SEMAPHORE_BYTES))
            address = ctypes.addressof(ctypes.c_char.from_buffer(pages[-1]))
            if ctypes.CDLL(None, use_errno=True).sem_init(ctypes.c_void_p(address), 1, value):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            return real._rebuild(address, kind, maxvalue, None)

    module.SemLock = SemLock
