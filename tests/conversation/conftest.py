import pytest

from delta_core.conversation import Conversation
from delta_core.settings import Options
from tests.support.repo import Repo
from tests.support.user import User, agreeable


@pytest.fixture
def api(api):
    return agreeable(api)


@pytest.fixture
def user():
    return User()


@pytest.fixture
async def start(api, repo, user):
    """Opens a conversation in which nothing asks, unless the options say otherwise."""
    opened = []

    async def start(**options):
        options = {"work_dir": repo.path, "permissions": "auto", **options}
        opened.append(await Conversation.open(Options(**options), user))
        return opened[-1]

    yield start
    for conversation in opened:
        await conversation.close()


@pytest.fixture
def send(start):
    async def send(text="Add a farewell", **options):
        conversation = await start(**options)
        result = await conversation.send(text)
        await conversation.close()
        return result

    return send


@pytest.fixture
def published(repo, tmp_path):
    """The subjects of all commits on the remote."""
    remote = Repo(tmp_path / "remote")
    remote.git("config", "core.bare", "true")
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\('}]")
    repo.commit("Check")
    repo.git("remote", "add", "origin", str(remote.path / ".git"))
    repo.git("push", "-qu", "origin", "main")
    return lambda: remote.git("log", "--all", "--format=%s").splitlines()
