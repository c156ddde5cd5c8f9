"""The loop inside a Python session; `interpreter_channel.py` is the other end.

It runs under the user's own Python, so it needs only the standard library of any Python 3.
"""

import ast
import contextlib
import json
import linecache
import os
import signal
import sys
import traceback
import types


class Driver:
    """Runs the commands that Delta sends, all in one namespace, and reports after each."""

    def __init__(self, channel: int, reports: int, token: str) -> None:
        self.channel = channel
        self.reports = reports
        self.token = token.encode()
        self.running = False
        self.count = 0
        self.main = types.ModuleType("__main__")

    def serve(self) -> None:
        """Run commands until the channel closes, restoring the standard streams after each."""
        owner, streams = os.getpid(), [os.dup(number) for number in range(3)]
        os.set_inheritable(self.channel, False)
        os.set_inheritable(self.reports, False)
        sys.argv, sys.modules["__main__"] = [""], self.main
        self.report(0)
        with open(self.channel, "rb", closefd=False) as commands:
            for line in commands:
                status = self.run(line.rstrip(b"\n").decode("unicode_escape").encode("latin-1"))
                for stream in (sys.stdout, sys.stderr):
                    with contextlib.suppress(Exception):
                        stream.flush()
                if os.getpid() != owner:
                    os._exit(status)
                for number, saved in enumerate(streams):
                    os.dup2(saved, number)
                self.reopen_streams()
                self.report(status)

    def run(self, source: bytes) -> int:
        """Run one command and return its exit code. `exit()` ends only the command."""
        signal.signal(signal.SIGURG, self.abort)
        try:
            try:
                self.running = True
                self.evaluate(source.decode(errors="replace"))
            finally:
                self.running = False
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                return (leaving.code or 0) % 256
            os.write(2, f"{leaving.code}\n".encode(errors="replace"))
            return 1
        except BaseException as error:
            trace = error.__traceback__
            while trace and not trace.tb_frame.f_code.co_filename.startswith("<input"):
                trace = trace.tb_next
            with contextlib.suppress(Exception):
                traceback.print_exception(type(error), error, trace)
            return 1
        return 0

    def evaluate(self, source: str) -> None:
        """Run the source and, as the REPL does, print the value of a final expression."""
        self.count += 1
        name = f"<input {self.count}>"
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        tree = ast.parse(source, name)
        last = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
        exec(compile(tree, name, "exec"), vars(self.main))
        if last:
            exec(compile(ast.Interactive(last), name, "single"), vars(self.main))

    def abort(self, *_: object) -> None:
        """Handle Delta's abort signal by interrupting the running command, if there is one."""
        if self.running:
            self.running = False
            raise KeyboardInterrupt

    def reopen_streams(self) -> None:
        """Restore the standard streams: `exit()` closes stdin, and code may replace the others."""
        for number, name in enumerate(("stdin", "stdout", "stderr")):
            stream = getattr(sys, f"__{name}__")
            if stream.closed:
                mode = "w" if number else "r"
                stream = open(number, mode, buffering=1, closefd=False)  # noqa: SIM115
                setattr(sys, f"__{name}__", stream)
            setattr(sys, name, stream)

    def report(self, status: int) -> None:
        """Send Delta the exit code, the current folder and the environment."""
        folder = b""
        with contextlib.suppress(OSError):
            folder = os.getcwdb() + b"\n"
        variables = json.dumps(dict(os.environ)).encode()
        fields = [b"", self.token, b"%d" % status, b"0", b"", folder, variables]
        fields += [self.token + b".", b""]
        with open(self.reports, "wb", closefd=False) as reports:
            reports.write(b"\0".join(fields))
        os.write(self.channel, b".")


if __name__ == "__main__":
    # Add the current folder only now, so that a json.py in it cannot break the imports above.
    sys.path.insert(0, "")
    Driver(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]).serve()
