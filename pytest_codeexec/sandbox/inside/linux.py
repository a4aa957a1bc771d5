"""The calls into Linux that `os` lacks."""

import ctypes
import os
import struct
from contextlib import suppress

PR_SET_PDEATHSIG = 1
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
MFD_CLOEXEC = 1
CAP_DAC_OVERRIDE = 1
CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)
_prctl = _libc.prctl
_prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def call(name: str, *arguments: object, what: str = "") -> int:
    """Call a function of the C library. Integers go as longs, strings as paths."""
    converted = [
        ctypes.c_long(a) if isinstance(a, int) else os.fsencode(a) if isinstance(a, str) else a
        for a in arguments
    ]
    return _checked(getattr(_libc, name)(*converted), what or name)


def file_in_memory(name: bytes) -> int:
    """Do as `os.memfd_create`, which conda's Python lacks."""
    return _checked(_libc.memfd_create(name, MFD_CLOEXEC), "memfd_create")


def prctl(option: int, value: int) -> None:
    _checked(_prctl(option, value, 0, 0, 0), "prctl")


def set_default_thread_stack(size: int) -> None:
    attributes = ctypes.create_string_buffer(256)  # More than a pthread_attr_t takes anywhere.
    _libc.pthread_attr_init(attributes)
    _libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
    _libc.pthread_setattr_default_np(attributes)


def kernel_version() -> tuple[int, int]:
    major, minor = os.uname().release.replace("-", ".").split(".")[:2]
    return int(major), int(minor.rstrip("+"))


def drop_capabilities(keep: int = 0) -> None:
    """Keep at most those in the bit mask `keep`, also in the programs that jobs start."""
    with suppress(PermissionError):  # Unless it is set already, the kernel then refuses a filter.
        prctl(PR_SET_NO_NEW_PRIVS, 1)
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION_3, 0))
    held = ctypes.create_string_buffer(24)
    call("capget", header, held)
    keep &= struct.unpack_from("I", held)[0]
    with suppress(OSError):  # Past the last capability, or we have none to lose.
        for capability in range(64):
            if not keep >> capability & 1:
                prctl(PR_CAPBSET_DROP, capability)
    if any(held.raw):
        call("capset", header, struct.pack("6I", keep, keep, 0, 0, 0, 0))


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
    return result
