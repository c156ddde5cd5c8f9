"""Every route by which a secret could reach an error message masks it in the same way."""

import pytest

from delta_core.agent.outside.connection import AcpConnection
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.base.secrets import SHORTEST_SECRET, STDERR_SHOWN_CHARACTERS, StderrTail, redact
from delta_core.errors import DeltaError
from delta_core.model.router import Router
from delta_core.settings import AgentCommand, McpServer
from tests.model.asking import request

FAILING = {"command": "sh", "args": ["-c", 'read line; echo "saw $MY_TOKEN here" >&2']}


async def outside_agent_error(folder):
    with pytest.raises(DeltaError) as raised:
        await AcpConnection.open("fake", AgentCommand(**FAILING), folder, {}, print)
    return str(raised.value)


async def mcp_error(folder):
    notices = []
    server = McpServer(**FAILING, env={"MY_TOKEN": "${MY_TOKEN}"})
    servers = McpServers({"bad": server}, folder, notices.append)
    await servers.tools()
    await servers.close()
    return notices[0].text


async def api_error():
    model = Router(print)
    with pytest.raises(DeltaError) as raised:
        await model.complete(request())
    await model.close()
    return str(raised.value)


@pytest.mark.parametrize("length", [SHORTEST_SECRET - 1, SHORTEST_SECRET])
async def test_the_routes_agree_on_what_is_masked(length, api, tmp_path, monkeypatch):
    token, key = "t" * length, "k" * length
    monkeypatch.setenv("MY_TOKEN", token)
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    api.refuse(key=key)
    if length >= SHORTEST_SECRET:
        token, key = "[MY_TOKEN]", "[the key]"
    assert f"saw {token} here" in await outside_agent_error(tmp_path)
    assert f"saw {token} here" in await mcp_error(tmp_path)
    assert f"invalid API key {key}." in await api_error()


def test_a_secret_that_contains_another_is_masked_whole():
    secrets = {"USER": "someone-long", "URL": "db://someone-long:hunter2@host"}
    assert redact("at db://someone-long:hunter2@host", secrets) == "at [URL]"


def test_no_part_of_a_secret_shows_where_stderr_is_cut():
    tail = StderrTail({"T": "SECRET-SECRET-SECRET"})
    for chunk in (
        b"." * 100_000,
        b"SECRET-SEC",
        b"RET-SECRET",
        b"." * (STDERR_SHOWN_CHARACTERS - 10),
    ):
        tail.append(chunk)
    assert tail.text() == "." * 7 + "[T]" + "." * (STDERR_SHOWN_CHARACTERS - 10)


def test_each_credential_among_custom_headers_is_masked(monkeypatch):
    headers = "x-portkey-provider: payments-platform\nAuthorization: Bearer dummytoken0123456789"
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", headers)
    masked = redact("payments-platform sent dummytoken0123456789")
    assert masked == "payments-platform sent [ANTHROPIC_CUSTOM_HEADERS]"
