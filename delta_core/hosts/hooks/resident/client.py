"""Hands a hook's event to the resident process, and starts that process if there is none.

The agent waits for every import here, so only the interpreter's built-in modules are loaded.
"""

import _socket
import marshal
import os
import resource
import sys
import zlib

from delta_core.base.environment import INNER_AGENT_VARIABLE

RESIDENT_VARIABLE = "DELTA_RESIDENT"
"""With 0, no resident process is started or used."""
READY = b"!"
"""What the resident process sends once it can take an event."""
PACKAGE_FOLDER = os.path.abspath(os.path.join(__file__, "../../../.."))

_READY_SECONDS = 2
_LIMITS = ("AS", "CPU", "DATA", "FSIZE", "NOFILE", "NPROC", "STACK")
_CONFINING_FIELDS = (b"Uid", b"Gid", b"Groups", b"CapEff", b"NoNewPrivs", b"Seccomp")
# All that Python and git need to start. Keys and settings come with each event instead.
_STARTING_VARIABLES = (
    "PATH", "HOME", "DELTA_HOME", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH",
    "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONUTF8", "PYTHONPYCACHEPREFIX",
    "PYTHONDONTWRITEBYTECODE",
)  # fmt: skip


def delegate(agent: str, data: bytes, began: float) -> bool:
    """Has the resident process handle the event in `data`, and prints the answer.

    False means that no answer came, so the caller must handle the event itself.
    """
    if os.environ.get(RESIDENT_VARIABLE) == "0" or os.environ.get(INNER_AGENT_VARIABLE):
        return False
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        if not _connect_or_start(connection):
            return False
        connection.sendall(marshal.dumps((_describe_caller(), agent, data, began)))
        with open(connection.fileno(), "rb", closefd=False) as replies:
            is_answer = False
            while not is_answer:
                text, is_answer = marshal.load(replies)
                print(text, end="", flush=True)
    except (OSError, EOFError, ValueError):
        return False
    finally:
        connection.close()
    return True


def locate_folder() -> str:
    """The folder for the sockets, inside `storage.state_dir()`, which is slow to import."""
    if home := os.environ.get("DELTA_HOME"):
        return os.path.abspath(os.path.expanduser(f"{home}/resident"))
    base = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(base):
        base = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    return os.path.abspath(os.path.expanduser(f"{base}/delta-agent/resident"))


def describe_confinement(pid: int | str) -> list[object]:
    """A process's user and sandbox, where the system shows them.

    The resident process serves only callers that are confined as it is, or it would be a way out
    of a sandbox.
    """
    if sys.platform != "linux":
        return []
    with open(f"/proc/{pid}/status", "rb") as status:
        fields = [line for line in status if line.startswith(_CONFINING_FIELDS)]
    links = ("root", "ns/mnt", "ns/net", "ns/pid", "ns/user")
    return [*fields, *(os.readlink(f"/proc/{pid}/{link}") for link in links)]


def _describe_caller() -> dict[str, object]:
    """All that the event's process must take over from this one."""
    umask = os.umask(0o077)
    os.umask(umask)
    kinds = [getattr(resource, f"RLIMIT_{name}") for name in _LIMITS]
    return {
        "folder": os.getcwd(),
        "environment": dict(os.environ),
        "umask": umask,
        "limits": {kind: resource.getrlimit(kind) for kind in kinds},
    }


def _name_socket() -> str:
    """A file name for this installation and machine, since others may share the state folder."""
    identity = (
        sys.executable,
        PACKAGE_FOLDER,
        os.environ.get("PYTHONPATH"),
        sys.getfilesystemencoding(),
        os.uname().nodename,
        describe_confinement("self"),
    )
    return f"{zlib.crc32(ascii(identity).encode()):08x}"


def _connect_or_start(connection: _socket.socket) -> bool:
    """Returns whether a resident process is ready. If none is, it starts one for later events."""
    folder, name, previous = locate_folder(), _name_socket(), os.getcwd()
    os.makedirs(folder, 0o700, exist_ok=True)
    # A socket's path may have about 100 bytes at most, so it is named from inside its folder.
    os.chdir(folder)
    try:
        status = os.stat(".")
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            return False
        if _connect(connection, name):
            return True
        _start(os.path.join(folder, name))
        return False
    finally:
        os.chdir(previous)


def _connect(connection: _socket.socket, name: str) -> bool:
    connection.settimeout(_READY_SECONDS)
    try:
        connection.connect(name)
        return connection.recv(1) == READY
    except OSError:
        return False
    finally:
        connection.settimeout(None)


def _start(path: str) -> None:
    """Starts the resident process, from inside the socket's folder.

    Raises OSError if one is running or starting already, or if the folder can't hold a socket.
    """
    import fcntl
    import socket
    import subprocess

    name = os.path.basename(path)
    with open(f"{name}.lock", "ab") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.lexists(name):
            os.unlink(name)
        listener.bind(name)
        os.chmod(name, 0o600)
        descriptors = (listener.fileno(), lock.fileno())
        subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.server", path, *map(str, descriptors)],
            cwd=os.path.dirname(PACKAGE_FOLDER),
            env={key: os.environ[key] for key in _STARTING_VARIABLES if key in os.environ},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
        )
