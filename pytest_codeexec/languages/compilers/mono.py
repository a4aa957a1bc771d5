"""Lets Mono start where a job has no /proc, as under Landlock alone."""

import shutil

from pytest_codeexec.languages.compilers.warm import WarmCompiler
from pytest_codeexec.languages.drivers import FOLDER
from pytest_codeexec.languages.toolchain import Toolchain


class Mono(WarmCompiler):
    """Preloads a small library, built from our own source, into every job."""

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        if shutil.which("gcc"):  # Without it, the self-test fails on the hosts that need this.
            source, library = str(FOLDER / "mono" / "stack.c"), f"{toolchain.folder}/stack.so"
            toolchain.ask(["gcc", "-shared", "-fPIC", source, "-o", library, "-ldl"])
            toolchain.environment["LD_PRELOAD"] = library
