import os
import subprocess
import sys

import pytest

DIFF = b"\x1b[31m-caf\xe9\r\n" * 20_000
LAUNCHER = (
    f"#!{sys.executable}\nimport sys\nfrom delta_tui.cli.main import main\nsys.exit(main())\n"
)


@pytest.fixture
def install(tmp_path):
    def install(folder, script):
        program = tmp_path / folder / "delta"
        program.parent.mkdir()
        program.write_text(script)
        program.chmod(0o755)
        return program.parent

    return install


def page(folders, *flags, cwd=None):
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, folders))}
    command = [folders[0] / "delta", *flags]
    return subprocess.run(command, input=DIFF, capture_output=True, env=environment, cwd=cwd)


def test_the_pager_gets_the_input_and_flags_past_other_copies_and_shims(install):
    ours = install("ours", LAUNCHER)
    shim = install("shim", f'#!/bin/sh\nexec "{ours}/delta" "$@"\n')
    pager = install("pager", '#!/bin/sh\necho "paged $*"; /bin/cat; exit 7\n')
    done = page([ours, install("copy", LAUNCHER), shim, pager], "--color-only")
    assert (done.returncode, done.stdout) == (7, b"paged --color-only\n" + DIFF)


def test_with_no_pager_the_input_is_copied_and_the_repository_runs_nothing(install):
    repository = install("repository", "#!/bin/sh\necho ran\n")
    done = page([install("ours", LAUNCHER), ".", ""], cwd=repository)
    assert (done.returncode, done.stdout, done.stderr) == (0, DIFF, b"")
