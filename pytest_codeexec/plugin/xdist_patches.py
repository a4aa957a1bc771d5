"""What a run needs of xdist and cannot have through its hooks."""

import dataclasses
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import pytest


def join_arguments(config: pytest.Config, flags: Collection[str]) -> None:
    """Send `--flag value` to workers as `--flag=value`.

    For a remote worker, xdist refuses any argument that is the name of a file.
    """
    joined: list[str] = []
    for argument in map(str, config.invocation_params.args):
        if joined and joined[-1] in flags:
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(joined))


def ignore_failed_sends(node: Any) -> None:
    """Go on after sending work to a worker whose death xdist has yet to notice."""
    node.sendcommand = partial(_send_unless_dead, node.sendcommand)


def _send_unless_dead(send: Callable[..., None], name: str, **arguments: object) -> None:
    with suppress(OSError):  # Once xdist notices, it hands that work to another worker.
        send(name, **arguments)


def outlive_lost_machines(config: pytest.Config) -> None:
    """Go on with the other workers when a dead one cannot be replaced. xdist would abort."""
    import execnet

    session: Any = config.pluginmanager.get_plugin("dsession")
    replace = session._clone_node

    def replace_if_reachable(dead: Any) -> None:
        try:
            replace(dead)
        except (OSError, EOFError, execnet.HostNotFound) as error:
            session.report_line(f"it cannot be replaced: {error}")
            takes_work = any(not node.shutting_down for node in session._active_nodes - {dead})
            if not (takes_work and session.sched.collection_is_completed):
                session.triggershutdown()

    session._clone_node = replace_if_reachable
