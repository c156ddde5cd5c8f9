"""`run` checks: a program decides, by its exit code."""

import asyncio
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.git.runner import drop_hook_variables
from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import CheckResult, Finding
from delta_core.base.secret_shapes import mask_shapes
from delta_core.base.secrets import child_environment, is_secret_file
from delta_core.base.text import replace_surrogates, strip_styling, truncate_middle
from delta_core.review.checks.bound import BoundCheck
from delta_core.review.checks.command_line import FILES, build_script, split_into_batches

MAX_OUTPUT = 4000
_CANNOT_START = (126, 127)
# path:3, path(3,1), File "path", line 3 and In path line 3
_PLACE = re.compile(r"""(?::|\(|",? line | line )(\d{1,9})\b""")
_NAME_START = re.compile(r"""[\s"'(\[]""")


def select_files(bound: BoundCheck, change: ChangeSet) -> list[str] | None:
    """What `{files}` stands for, or None if the check has nothing to run on."""
    if FILES not in (bound.check.run or ""):
        return [] if not change.empty and bound.covers_any(change.paths) else None
    files = [f for f in change.files if f.status != "deleted" and f.content != "submodule"]
    return [file.path for file in files if bound.covers(file.project_path)] or None


async def run_program(bound: BoundCheck, paths: Sequence[str], folder: Path) -> CheckResult:
    """Runs the check's command in `folder`, with `paths` in place of `{files}`."""
    from delta_core.shell.sessions.process import run_process

    command, limit = bound.check.run or "", bound.check.timeout
    environment = await asyncio.to_thread(_build_environment)
    deadline = time.monotonic() + limit
    code, outputs = 0, []
    for batch in split_into_batches(paths):
        done = await run_process(
            ["bash", "-c", build_script(command), "check", *batch],
            cwd=folder,
            timeout=max(deadline - time.monotonic(), 0.001),
            env=environment,
        )
        if done.timed_out:
            return bound.make_result(
                "error",
                f"`{command}` timed out after {limit:g} seconds.",
                "Make it quicker, or raise the check's `timeout`.",
            )
        if done.exit_code != 0:
            code = done.exit_code
            outputs += [done.stdout, done.stderr]
    if code == 0:
        return bound.make_result("passed", f"`{command}` exited with 0.")
    output, findings = await asyncio.to_thread(_read_output, "\n".join(outputs), folder)
    if code in _CANNOT_START:
        return bound.make_result(
            "error",
            f"`{command}` could not start (exit code {code}).\n{output}".strip(),
            "Install what the check runs, or mend its command.",
        )
    return bound.make_result(
        "failed",
        f"`{command}` exited with {code}.\n{output}".strip(),
        "Fix what it reports, without weakening the check.",
        findings,
    )


def _build_environment() -> dict[str, str]:
    """The variables for a check, in which `python` is the user's even under pre-commit. Blocks.

    pre-commit installs Delta in a virtual environment named `py_env-…`, and activates that.
    """
    variables = drop_hook_variables(child_environment())
    # The GitHub action puts the libraries of Delta's Python first, which a check's must not load.
    if own_libraries := variables.pop("DELTA_LIBRARY_PATH", ""):
        given = variables.pop("LD_LIBRARY_PATH", "")
        if users := given.removeprefix(own_libraries).removeprefix(":"):
            variables["LD_LIBRARY_PATH"] = users
    active = Path(variables.get("VIRTUAL_ENV", ""))
    made_for_hook = variables.get("PRE_COMMIT") == "1" and active.name.startswith("py_env-")
    if made_for_hook and active.resolve() == Path(sys.prefix).resolve():
        del variables["VIRTUAL_ENV"]
        folders = variables.get("PATH", "").split(os.pathsep)
        variables["PATH"] = os.pathsep.join(f for f in folders if Path(f) != active / "bin")
    return variables


def _read_output(output: str, folder: Path) -> tuple[str, list[Finding]]:
    """The output as it may be shown, and the places in the project that it names."""
    lines, findings = [], {}
    for line in replace_surrogates(mask_shapes(strip_styling(output))).splitlines():
        if place := _find_location(line[:1000], folder):
            path, number = place
            if is_secret_file(path):
                line = f"{path}:{number}: (withheld: the file may hold secrets)"
            findings[place] = Finding(
                path=path, line=number, quote=line.strip()[:300], verified=True
            )
        lines.append(line)
    return truncate_middle("\n".join(lines).strip(), MAX_OUTPUT), list(findings.values())


def _find_location(line: str, folder: Path) -> tuple[str, int] | None:
    for match in list(_PLACE.finditer(line))[:3]:
        before = line[: match.start()]
        # A name may hold spaces, so try the last few points where it could start.
        starts = [0, *(gap.end() for gap in _NAME_START.finditer(before))][-6:]
        for file in (os.path.join(folder, before[start:]) for start in starts):
            if os.path.isfile(file):
                path = os.path.relpath(os.path.realpath(file), os.path.realpath(folder))
                if not path.startswith("../"):
                    return path, int(match[1])
    return None
