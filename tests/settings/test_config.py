import pytest

from delta_core.base.storage import config_file
from delta_core.errors import UsageError
from delta_core.review.project import open_project
from delta_core.settings import Options
from delta_core.settings.config import load_settings, parse_settings
from tests.support.user import User

SETTINGS = "models:\n  agent: café\npermissions:\n  deny: ['read(a)']\n"


def write_user_settings(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(text)


def load(repo, **flags):
    return load_settings(repo.path, Options(work_dir=repo.path, **flags))


def test_flags_beat_the_project_which_beats_the_user_and_denials_add_up(repo):
    write_user_settings("models: {agent: u, reviewer: u, fast: u}\npermissions: {deny: [read(u)]}")
    repo.write(".delta.yaml", "models: {agent: p, reviewer: p}\npermissions: {deny: [read(p)]}")
    settings = load(repo, agent_model="f", deny=("read(f)",))
    assert settings.models.model_dump() == {"agent": "f", "reviewer": "p", "fast": "u"}
    assert settings.permissions.deny == ["read(u)", "read(p)", "read(f)"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_as_people_save_it_reads_the_same(repo, encoding):
    repo.write(".delta.yaml", SETTINGS)
    clean = load(repo)
    repo.write(".delta.yaml", SETTINGS.replace("\n", "\r\n").encode(encoding))
    assert load(repo) == clean


def test_an_unquoted_rule_id_keeps_its_zero(repo):
    repo.write(".delta.yaml", "checks:\n  - {rule: 2.10, forbid_added: x}\nmodels:\n")
    assert load(repo).checks[0].rule == "2.10"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("notify: true\npermisions: {}", r"line 2: `permisions` .* Did you mean `permissions`"),
        ("base_url: http://127.0.0.1:1", "`base_url` is not a known key"),
        ("models:\n\tagent: x", "line 2: not valid YAML"),
        ("permissions: {deny: [a]}\npermissions: {}", "line 2: `permissions` appears twice"),
        ("checks:\n  - rule: x\n", "line 2: .* exactly one of"),
        ("permissions:\n  mode: yolo", "line 2: .*'strict', 'ask', 'edits' or 'auto'"),
        ("- a list", "not a mapping"),
        ("levels: [warn]", "an entry of `levels` is not a mapping"),
        ("levels: [{rules: x, level: warn}]", "`levels.rules` .* Did you mean `rule`"),
        ("version: 2", "`version` is not valid"),
        ("a: &a [*a]", "Use fewer YAML aliases"),
        ("a: " + "[" * 5000, "not valid YAML"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=range(13),
)
def test_a_mistake_names_the_file_and_the_remedy(repo, text, message):
    repo.write(".delta.yaml", text)
    with pytest.raises(UsageError, match=rf"\.delta\.yaml.*{message}"):
        load(repo)


@pytest.mark.parametrize(
    "text",
    [
        "checks: [{rule: '1.1', run: 'true'}]",
        "permissions: {allow: ['shell(*)']}",
        "permissions: {mode: auto}",
        "agents: {mine: my-agent}",
        "mcp: {mine: {command: server}}",
        "sandbox: false",
        "sandbox: {network: true}",
        "max_cost: 100",
        "prices: {claude-sonnet-5-6: {input: 0, output: 0}}",
    ],
)
async def test_what_runs_or_widens_needs_trust(repo, text):
    write_user_settings("sandbox: true\nmax_cost: 1")
    repo.write(".delta.yaml", text)
    with pytest.raises(UsageError, match="--trust"):
        await open_project(Options(work_dir=repo.path), None)
    project = await open_project(Options(work_dir=repo.path, trust=True), None)
    assert project.standards.project_settings == text


async def test_what_only_narrows_needs_no_trust(repo):
    repo.write(
        ".delta.yaml",
        "permissions: {mode: strict, deny: [edit(a)]}\nchecks: [{rule: '1.1', forbid_added: x}]",
    )
    assert (await open_project(Options(work_dir=repo.path), None)).settings.permissions.deny


async def test_trust_is_asked_once_per_content(repo):
    user, options = User(), Options(work_dir=repo.path)
    repo.write(".delta.yaml", "checks: [{rule: '1.1', run: 'true'}]")
    user.will_answer(("no", ""), ("yes", ""))
    with pytest.raises(UsageError):
        await open_project(options, user.ask)
    await open_project(options, user.ask)
    await open_project(options, None)
    repo.write(".delta.yaml", "checks: [{rule: '1.1', run: 'false'}]")
    with pytest.raises(UsageError):
        await open_project(options, None)


def test_changing_parsed_settings_does_not_change_the_next_reading():
    text = "permissions: {deny: ['read(private/**)']}"
    parse_settings(text, "a file").permissions.deny.clear()
    assert parse_settings(text, "a file").permissions.deny == ["read(private/**)"]
