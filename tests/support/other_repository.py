"""A second repository, with a rule and a check of its own, and a remote."""

from tests.support.repo import Repo

CHECK = "checks: [{rule: '1.1', forbid_added: 'print\\(', files: '/*.py'}]\n"


class OtherRepository(Repo):
    def __init__(self, path, remote, settings=CHECK):
        super().__init__(path)
        self.write("AGENTS.md", "# 1. Service\n\n- 1.1: Log, and never print.\n")
        self.write(".delta.yaml", settings)
        self.write("old.py", "OLD = 1\n")
        self.commit("Start")
        self.remote = Repo(remote)
        self.remote.git("config", "core.bare", "true")
        self.git("remote", "add", "origin", str(self.remote.path / ".git"))
        self.git("push", "-qu", "origin", "main")

    @property
    def published(self):
        return self.remote.git("log", "--all", "--format=%s").splitlines()
