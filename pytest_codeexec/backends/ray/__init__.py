"""Runs programs on a Ray cluster, in the actors of `integrations.ray_actor`."""

from pytest_codeexec.backends import Backend
from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Settings


def pytest_codeexec_backend(settings: Settings) -> Backend | None:
    """Make the backend `ray`."""
    if settings.backend != "ray":
        return None
    try:
        from pytest_codeexec.backends.ray.client import RayBackend
    except ModuleNotFoundError as error:
        raise InputError(f"{error}: pip install ray") from None
    return RayBackend(settings)
