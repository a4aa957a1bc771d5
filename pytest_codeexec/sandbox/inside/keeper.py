"""The keeper: takes jobs from the caller and answers each, until the caller goes away.

It stands outside the walls and is the only process here that sees more than one job.
"""

import os
import signal
import sys
from contextlib import suppress

from . import interpreter, limits, scratch, wire
from .watch import Launcher, Watch
from .wire import WAY_OUT, Greeting, Job, SandboxFault, Setup


def main(folder: str) -> None:
    """Serve the caller on stdin and stdout, and remove `folder` at the end."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(2, 1)  # A stray print must not garble a reply.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform != "win32":  # The caller may ignore or block these, and we would inherit that.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    os.umask(0o022)  # As in a job, for which we may create files.
    try:
        wire.write_all(replies, wire.HELLO)
        setup = Setup(*wire.receive(requests))
        interpreter.drop_project_paths()
        limits.raise_stack_limit()
        launcher = _choose_launcher(setup, requests, replies)
        try:
            _serve(launcher, replies)
        finally:
            launcher.close()
    except (EOFError, ConnectionError):
        pass  # The caller or a fork server has gone. A caller will start another keeper.
    except Exception as error:  # noqa: BLE001 - whatever broke, it was not the job's doing.
        wire.send(replies, wire.fault_message(error, "the sandbox broke"))
    finally:
        with suppress(OSError):
            scratch.remove(folder)
    os._exit(0)


def _choose_launcher(setup: Setup, requests: int, replies: int) -> Launcher:
    """Fork jobs where every process that one leaves can be found, or else spawn them."""
    if setup.forks:
        from . import procfs
        from .forking import ForkingLauncher

        if procfs.adopt_orphans():
            return ForkingLauncher(setup, procfs.Descendants, requests, replies)
        if setup.confinement == "seccomp":
            return ForkingLauncher(setup, procfs.ProcessGroup, requests, replies)
        if setup.confinement == "kernel":
            raise SandboxFault(f"this host does not let a process track its descendants. {WAY_OUT}")
    if setup.confinement != "process":
        raise SandboxFault(f"kernel isolation needs Linux. {WAY_OUT}")
    from .spawning import SpawningLauncher

    return SpawningLauncher(setup, requests)


def _serve(launcher: Launcher, replies: int) -> None:
    wire.send(replies, (wire.ANSWER, tuple(Greeting(launcher.protections, interpreter.identity()))))
    serving = False
    while True:
        kind, *body = launcher.receive()
        if kind == wire.STOP:  # It came after its job had ended.
            continue
        fields, is_rerun, argument = body
        job = wire.rebuild(Job, fields)
        if kind == wire.RUN:
            boxes = launcher.start(job, is_rerun)
            outcome = Watch(launcher, job, boxes, replies if argument else None).run()
        else:
            if not serving:
                boxes = launcher.start(job, is_rerun, as_server=True)
            launcher.feed(b"%d\n%s" % (len(argument), argument))
            outcome = Watch(launcher, job, boxes, None).run()
        wire.send(replies, (wire.ANSWER, wire.flatten(outcome)))
        serving = outcome.ending == "reply"
        if serving:
            boxes[0].capture.await_reply()
            continue
        try:
            launcher.tidy()
        except OSError:
            return  # A fault would be the next job's. The caller will start another keeper.
