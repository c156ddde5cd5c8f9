"""A project to ask the policy about, and a short way to list commands."""

from delta_core.base.schema.tool_calls import Action
from delta_core.settings import Permissions
from delta_core.shell.permissions.policy import Policy


class Project:
    """A workspace with a secret in it. Commands are only ever classified, never run."""

    def __init__(self, root):
        self.root = root
        for name in (
            "app.py",
            "AGENTS.md",
            ".env",
            "sub/a.py",
            "sub/deep/b.txt",
            "private/plan.txt",
        ):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text("text\n")
        (root / ".git").mkdir(exist_ok=True)

    def policy(self, mode="ask", allow=(), deny=(), **options):
        return Policy(
            self.root, self.root, Permissions(mode=mode, allow=allow, deny=deny), **options
        )

    def action(self, line, cwd=".", stdin=None):
        folder = str((self.root / cwd).resolve())
        return Action(tool="sh", kind="execute", title="", command=line, cwd=folder, stdin=stdin)

    def shell(self, line, *, cwd=".", stdin=None, **settings):
        return self.policy(**settings).decide(self.action(line, cwd, stdin))

    def file(self, kind, path, **settings):
        action = Action(tool="file", kind=kind, title="", paths=[str(self.root / path)])
        return self.policy(**settings).decide(action)


def lines(text):
    """One command for each line of the text. ⏎ stands for a line break inside a command."""
    return [line.strip().replace("⏎", "\n") for line in text.strip().split("\n")]
