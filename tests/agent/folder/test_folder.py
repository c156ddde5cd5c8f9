"""Reading agent.yaml, and what its tools run."""

import subprocess
from textwrap import dedent

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from delta_core.agent.folder import load_folder
from delta_core.agent.folder.templates import ShellTemplate
from delta_core.base.schema.tool_calls import ToolError
from delta_core.errors import UsageError
from delta_core.shell.sessions.sessions import ShellSessions

AWKWARD = "a  b'c\"d $(touch x) `touch x` ${other} *; \\\nEOF\né"


@pytest.fixture
def load(repo):
    def load(agent, **files):
        repo.write("bot/system_prompt.md", "Be brief.\n")
        repo.write("bot/agent.yaml", agent if isinstance(agent, bytes) else dedent(agent))
        for name, text in files.items():
            repo.write(f"bot/{name}.yaml", dedent(text))
        return load_folder("bot", repo.path, repo.path)

    return load


@pytest.fixture
async def use(load, repo, tmp_path):
    sessions = ShellSessions(repo.path, tmp_path / "logs")

    async def use(entry, **arguments):
        [tool] = load(yaml.dump({"tools": [{"name": "t", **entry}]})).tools(sessions, 20)
        call = await tool.prepare(arguments)
        outcome = await call.run(lambda text: None)
        return call.action, outcome.text.removesuffix("\n[exit code 0]")

    yield use
    await sessions.close()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_are_read_and_what_is_unsupported_is_named_once(load, encoding):
    text = """\
        name: helper
        version: 1.0
        llm: {model: gpt-5-mini, temperature: 0.7, max_tokens: 2000}
        max_iterations: 30
        lifecycle_hooks: {pre_llm_req: {command: [date]}}
        tools:
          - {name: a, exec: "grep -r ${pattern} ${directory}", stdin: text, retries: 1}
          - {name: b, command: [true, 1.10, 010], retries: 2}
    """
    folder = load(dedent(text).replace("\n", "\r\n").encode(encoding))
    settings = (folder.name, folder.model, folder.max_tokens, folder.max_iterations)
    assert settings == ("helper", "gpt-5-mini", 2000, 30) and folder.system_prompt == "Be brief."
    assert sorted(notice.split(", ")[1].split(" is ")[0] for notice in folder.notices) == [
        "line 3: `temperature`",
        "line 5: `lifecycle_hooks`",
        "line 7: `tools.retries`",
    ]
    assert folder.commands[0].input_schema["required"] == ["pattern", "directory", "text"]
    assert folder.commands[1].build_invocation({}).argv == ["true", "1.10", "010"]


def test_imports_nest_and_the_agents_own_tools_win(load):
    folder = load(
        "imports: [more.yaml]\ntools: [{name: a, exec: own}]",
        more="imports: [last.yaml]\ntools: [{name: a, exec: imported}, {name: b, exec: second}]",
        last="tools: [{name: c, exec: third}]",
    )
    lines = {command.name: command.build_invocation({}).line for command in folder.commands}
    assert lines == {"a": "own", "b": "second", "c": "third"}


def test_context_files_follow_the_prompt(load, repo):
    repo.write("NOTES.md", "Use tabs.")
    context = """\
        sources:
          - {type: file, id: prompt, path: "${AGENT_HOME}/system_prompt.md"}
          - {type: file, path: "${CWD}/NOTES.md"}
          - {type: file, path: "${CWD}/ABSENT.md", on_missing: skip}
          - {type: computed_file, generator: {command: [date]}, output_path: x}
          - {type: journal}
    """
    folder = load("name: a", context=context)
    assert folder.system_prompt == f"Be brief.\n\n# Context: {repo.path}/NOTES.md\n\nUse tabs."
    [notice] = folder.notices
    assert "line 5: the source type `computed_file` is not supported" in notice
    with pytest.raises(UsageError, match=r"context.yaml, line 4: .*ABSENT.md.*on_missing: skip"):
        load("name: a", context=context.replace(", on_missing: skip", ""))


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("tools:\n- name: t", "line 3: .*exactly one of: exec, shell, command"),
        ("tools:\n- name: t\n  exec: cat ${f} | wc", "line 4: .*Change `exec:` to `shell:`"),
        ("tools:\n- name: t\n  exec: ls ${f:raw}", "line 4: `:raw` needs a shell"),
        ("tools:\n- name: t\n  shell: echo 'a", "line 4: .*Balance the quotes"),
        ("tools:\n- name: my tool\n  exec: ls", "line 3: `tools.name` is not valid"),
        ("tools:\n- {name: t, exec: a}\n- {name: t, exec: b}", "line 4: two tools .*Rename"),
        ("tools:\n- {name: t, exec: a, parameters: [{name: p}]}", "line 3: .*never uses"),
        ("tools:\n- {name: t, command: [a], parameters: [{name: p, inject_as: option}]}", "line 3"),
        ("imports:\n- nowhere.yaml", "line 3: there is no file"),
        ("imports:\n- agent.yaml", "line 3: .*circular"),
        ("max_iterations: many", "line 2: `max_iterations`"),
        ("\ttools: []", "line 2: not valid YAML"),
    ],
)
def test_a_mistake_gives_the_file_the_line_and_the_remedy(load, rest, said):
    with pytest.raises(UsageError, match=f"agent.yaml, {said}") as raised:
        load(f"name: a\n{rest}")
    assert raised.value.remedy


def test_import_depth_is_limited(load):
    files = {f"m{n}": f"imports: [m{n + 1}.yaml]" for n in range(12)}
    with pytest.raises(UsageError, match="limit of 10"):
        load("imports: [m0.yaml]", **files)


def test_the_current_folder_is_tried_before_the_root(load, repo, monkeypatch):
    load("name: top")
    repo.write("sub/other/system_prompt.md", "x")
    monkeypatch.chdir(repo.path / "sub")
    assert load_folder("bot", repo.path, repo.path).name == "top"
    repo.write("sub/bot/agent.yaml", "name: near")
    with pytest.raises(UsageError, match=r"sub/bot/system_prompt.md is missing"):
        load_folder("bot", repo.path, repo.path)
    assert load_folder("absent", repo.path, repo.path) is None
    with pytest.raises(UsageError, match=r"has no agent.yaml"):
        load_folder("./other", repo.path, repo.path)


async def test_exec_passes_each_value_as_one_argument(use, repo):
    _, output = await use({"exec": "printf '[%s]' ${a} --x=${other} ${CWD}"}, a=AWKWARD, other=2)
    assert output == f"[{AWKWARD}][--x=2][{repo.path}]"


async def test_the_action_shows_the_real_command_and_its_stdin(use, repo):
    action, _ = await use({"exec": "tee ${file}", "stdin": "text"}, file="a b", text="hi")
    assert (action.kind, action.command, action.stdin) == ("execute", "tee 'a b'", "hi")
    assert repo.read("a b") == "hi"


async def test_shell_values_are_text_unless_raw(use):
    action, output = await use({"shell": "printf '[%s]' ${a} ${b:raw} | cat"}, a="x y", b="x y")
    assert (action.command, output) == ("printf '[%s]' 'x y' x y | cat", "[x y][x][y]")


async def test_command_lists_inject_arguments_options_and_stdin(use):
    parameters = [
        {"name": "count", "type": "Number", "inject_as": "option", "option_name": "-n"},
        {"name": "text", "inject_as": "stdin"},
        {"name": "file", "required": False},
    ]
    action, output = await use(
        {"command": ["head"], "parameters": parameters}, count=1, text="a\nb"
    )
    assert (action.command, output) == ("head -n 1", "a")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({}, "needs `n`"), ({"n": 1, "m": 1}, "has no `m`"), ({"n": "a[$(id)]"}, "whole number")],
)
async def test_wrong_arguments_go_back_to_the_agent(use, arguments, said):
    with pytest.raises(ToolError, match=said):
        await use({"shell": "echo $((${n} + 1))"}, **arguments)


@given(
    template=st.sampled_from(
        [
            "printf %s. ${v}",
            'printf %s "${v}."',
            "printf %s '${v}.'",
            'printf %s "$(printf %s "${v}".)"',
            'printf %s "$(printf %s ${v}.)"',
            "# it's a comment\nprintf %s. ${v}",
            'x=`printf %s. ${v}`; printf %s "$x"',
            "cat <<EOF\n${v}.\nEOF",
        ]
    ),
    value=st.lists(st.sampled_from([*"'\"\\$`();&|*#\n é", "EOF", "${v}", "$(echo)"])).map("".join),
)
def test_a_value_comes_through_any_quoting_unchanged(template, value):
    script = ShellTemplate(template).fill({"v": value})
    output = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
    assert output.removesuffix("\n") == f"{value}."


KEYS = ["name", "llm", "tools", "imports", "exec", "shell", "command", "parameters", "stdin"]
SCALARS = st.none() | st.integers() | st.text("t${}:raw'\"<E(\\\n\0 /", max_size=12)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner)
)


def test_any_file_loads_or_is_refused_readably(load):
    entries = st.dictionaries(st.sampled_from(KEYS[4:9]), SCALARS | VALUES, max_size=2)

    @given(VALUES | entries.map(lambda entry: {"tools": [{"name": "t", **entry}]}))
    def check(content):
        try:
            assert load(yaml.dump(content).encode()).system_prompt == "Be brief."
        except UsageError as error:
            assert "agent.yaml" in error.cause and error.remedy

    check()
