"""The demo: the real pipeline, tools and git in a scratch repository, with scripted replies."""

import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.base.yamlfile import Document
from delta_core.errors import DeltaError
from delta_core.settings import Options
from delta_tui.control.demo.model import Script, ScriptedModel

_NAME = "scripted"


@dataclass(frozen=True)
class Demo:
    """A demo that is ready to open: its scratch repository, model and request."""

    options: Options
    model: ScriptedModel
    request: str
    follow_up: str
    scratch: Path
    real_home: str | None

    def cleanup(self) -> None:
        """Restore the user's state folder, and delete the scratch repository."""
        if self.real_home is None:
            os.environ.pop("DELTA_HOME", None)
        else:
            os.environ["DELTA_HOME"] = self.real_home
        shutil.rmtree(self.scratch, ignore_errors=True)


def prepare_demo(pace: float = 1.0) -> Demo:
    """Make the demo's repository. `pace` scales the pauses that make the replies readable."""
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    text = (Path(__file__).parent / "script.yaml").read_text(encoding="utf-8")
    script = Document(text.replace("$PYTHON", python), "The demo").validate(Script)
    scratch = Path(tempfile.mkdtemp(prefix="delta-demo-")).resolve()
    # The script gives each reply once, so none may go to a request that is then discarded.
    options = Options(
        work_dir=scratch / "shop",
        model=_NAME,
        agent_model=_NAME,
        fast_model=_NAME,
        overlap=False,
        allow=tuple(script.allowed),
    )
    model = ScriptedModel(script, pace)
    demo = Demo(
        options, model, script.request, script.follow_up, scratch, os.environ.get("DELTA_HOME")
    )
    try:
        _make_repository(options.work_dir, script.files)
    except (OSError, DeltaError) as error:
        demo.cleanup()
        raise DeltaError(
            "The demo could not make its scratch repository.", "Check that git is installed."
        ) from error
    # The user's settings must not change the demo, and the demo must leave nothing in their state.
    os.environ["DELTA_HOME"] = str(scratch / "home")
    return demo


def _make_repository(root: Path, files: dict[str, str]) -> None:
    root.mkdir()
    for name, content in files.items():
        (root / name).write_text(content, encoding="utf-8")
    identity = ("user.name=Delta demo", "user.email=demo@example.invalid")
    git = Git(root).using(*identity, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    for command in ("init -b main", "add .", "commit -m Start"):
        git.run(*command.split())
