"""What belongs to this interpreter and to the system, as opposed to the user."""

import os
import site
import sys

# Not all of /usr or /etc: containers keep applications in /usr/src, and secrets in /etc.
SYSTEM_PATHS = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *(
        f"{prefix}/{name}"
        for prefix in ("/usr", "/usr/local")
        for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
    ),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/mime.types", "/etc/os-release"),
    *("/etc/protocols", "/etc/services", "/sys/devices/system/cpu"),
)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SYSTEM_PROGRAMS = "/usr/local/bin:/usr/bin:/bin"
PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def library_folders() -> list[str]:
    """Return the folders of the standard library and the installed packages."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    folders = [os.path.dirname(os.__file__), *site.getsitepackages()]
    folders += [os.path.join(p, name) for p in prefixes for name in ("lib", sys.platlibdir, "DLLs")]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return folders


def drop_project_paths() -> None:
    """Take off `sys.path` what an editable install has put there.

    That is a user's project, with its secrets and answers.
    """
    folders = tuple(os.path.join(folder, "") for folder in library_folders())
    sys.path[:] = [entry for entry in sys.path if os.path.join(entry, "").startswith(folders)]
    sys.meta_path[:] = [f for f in sys.meta_path if not f.__module__.startswith("__editable__")]


def readable_paths() -> list[str]:
    # Not the prefix itself, which may be the project's root or a home folder.
    own = [sys.executable, os.path.join(sys.prefix, "pyvenv.cfg"), *library_folders()]
    own += [os.path.join(sys.base_prefix, "share", "zoneinfo"), PACKAGE]
    with open("/proc/self/maps") as maps:  # The shared libraries that it was linked against.
        mapped = {line.split(maxsplit=5)[-1].strip() for line in maps}
    own += {f for f, _ in map(os.path.split, mapped) if f.endswith(("/lib", "/lib64"))}
    return [path for path in (*SYSTEM_PATHS, *own) if os.path.exists(path)]


def identity() -> tuple[str, ...]:
    """Return the interpreter's version and the names of all that is installed in it."""
    names = [name for entry in sys.path if os.path.isdir(entry) for name in os.listdir(entry)]
    return (sys.version, *sorted(set(names) - {"__pycache__"}))


def commands_in(keepers_folder: str) -> str:
    return os.path.join(keepers_folder, "bin")


def write_commands(folder: str) -> None:
    """Make `python` and `python3` run this interpreter. A link would lose its environment."""
    os.mkdir(folder)
    if sys.platform == "win32":  # python.exe is on the PATH already.
        scripts = {"python3.bat": f'@"{sys.executable}" %*\n'}
    else:
        quoted = sys.executable.replace("'", "'\\''")
        scripts = dict.fromkeys(("python", "python3"), f"#!/bin/sh\nexec '{quoted}' \"$@\"\n")
    for name, script in scripts.items():
        with open(os.path.join(folder, name), "w") as file:
            file.write(script)
        os.chmod(file.name, 0o755)


def job_environment(folder: str, commands: str) -> dict[str, str]:
    """Return all the variables that a job starts with."""
    kept = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
    return kept | {
        "PATH": os.pathsep.join([commands, os.path.dirname(sys.executable), SYSTEM_PROGRAMS]),
        "HOME": folder,
        **dict.fromkeys(("TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",), folder),
        "USER": "sample",
        "LANG": "C.UTF-8",
        "TZ": "UTC0",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "MPLBACKEND": "Agg",
        # Thread pools sized by the machine would make memory use, and so verdicts, depend on it.
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    }
