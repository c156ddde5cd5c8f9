"""The test server must reject what the real API does, or every other test proves less."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from tests.model.asking import TOOLS, user
from tests.support.api import KEY
from tests.support.replies import call, say, verdicts

MARK = {"cache_control": {"type": "ephemeral"}}
USE = {"type": "tool_use", "id": "a", "name": "read_file", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "Done."}
HI = user("Hi")


def text(words="Hi", **more):
    return {"type": "text", "text": words, **more}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def post(api, key=KEY, stage="execute", **fields):
    body = {"model": "claude-sonnet-5-6", "max_tokens": 99, "stream": True, "messages": [HI]}
    headers = {"authorization": f"Bearer {key}", "x-delta-stage": stage}
    connection = HTTPConnection(api.url.removeprefix("http://"))
    connection.request("POST", "/v1/messages", json.dumps(body | fields).encode(), headers)
    response = connection.getresponse()
    lines = response.read().decode().splitlines()
    connection.close()
    return response.status, [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def shaped(defs=None, **properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    form = {"type": "json_schema", "schema": {**schema, "$defs": defs or {}}}
    return {"output_config": {"format": form}}


LOOP = {"$ref": "#/$defs/A"}
REJECTED = [
    ({"key": "wrong"}, "API key"),
    ({"key": ""}, "API key"),
    ({"model": "gpt-5"}, "model: gpt-5"),
    ({"stage": ""}, "x-delta-stage"),
    ({"stage": "triage"}, "no reply is scripted"),
    ({"temperature": 0}, "temperature"),
    ({"max_tokens": 500_000}, "max_tokens"),
    ({"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}}, "thinking"),
    ({"model": "claude-haiku-4-5", "output_config": {"effort": "low"}}, "effort"),
    ({"tools": TOOLS, "tool_choice": {"type": "any"}}, "Forced"),
    ({"tools": TOOLS * 2}, "unique"),
    ({"tools": [{**TOOLS[0], "name": "a.b"}]}, "tools.name"),
    ({"messages": [HI, assistant(text("{"))]}, "prefill"),
    ({"messages": [user([])]}, "non-empty"),
    ({"messages": [user([text(" ")])]}, "non-empty"),
    ({"messages": [user("\udce9")]}, "surrogate"),
    ({"messages": [user([text(parsed_output=None)])]}, "Extra inputs"),
    ({"messages": [HI, assistant(USE), HI]}, "without `tool_result`"),
    ({"messages": [HI, assistant(USE), user([text(), RESULT])]}, "without `tool_result`"),
    ({"messages": [user([RESULT])]}, "unexpected `tool_use_id`"),
    ({"messages": [HI, *[assistant(USE), user([RESULT])] * 2]}, "unique"),
    ({"messages": [user([text(**MARK)] * 4)], **MARK}, "maximum of 4"),
    (shaped(a={"type": "integer", "maximum": 5}), "'maximum'"),
    (shaped(a={"type": "array", "minItems": 2}), "'minItems'"),
    (shaped(a={"type": "object"}), "additionalProperties"),
    (shaped({"A": {"type": "array", "items": LOOP}}, a=LOOP), "recursion"),
    (shaped(**{f"a{n}": {"type": "string"} for n in range(25)}), "optional"),
    (shaped(**{f"a{n}": {"type": ["string", "null"]} for n in range(17)}), "union"),
]


@pytest.mark.parametrize(("fields", "why"), REJECTED, ids=[why for _, why in REJECTED])
def test_a_bad_request_is_rejected_and_recorded(api, fields, why):
    api.always("execute", say("Fine."))
    assert post(api, **fields)[0] in (400, 401, 404)
    assert why in api.violations.pop()


def test_thinking_is_bound_to_all_that_preceded_it_but_cache_marks(api):
    api.always("execute", call("read_file"))
    _, events = post(api, system="Rules")
    [signed] = [e["delta"]["signature"] for e in events if "signature" in e.get("delta", ())]

    def resend(first=HI, thought="", system="Rules", **fields):
        block = {"type": "thinking", "thinking": thought, "signature": signed}
        messages = [first, assistant(block, USE), user([RESULT])]
        return post(api, system=system, messages=messages, **fields)[0]

    assert resend() == resend(user([text(**MARK)])) == 200
    changed = [resend(user("Ho")), resend(thought="x"), resend(system="New"), resend(tools=TOOLS)]
    assert changed == [400] * 4
    assert ["signature" in violation for violation in api.violations] == [True] * 4
    api.violations.clear()


def test_a_cache_entry_is_readable_only_once_its_response_starts(api, monkeypatch):
    # Neither response starts until both requests are waiting for their first token.
    both = threading.Barrier(2, timeout=60)
    api.always("execute", say("Fine."))
    messages = [user([text("word " * 1000, **MARK)])]
    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr("tests.support.api.time", SimpleNamespace(sleep=lambda _: both.wait()))
        first = pool.submit(post, api, messages=messages)
        while not both.n_waiting and not first.done():
            time.sleep(0.001)
        post(api, messages=messages)
    post(api, messages=messages)
    hits = [seen.usage["cache_read_input_tokens"] > 0 for seen in api.seen()]
    assert hits == [False, False, True]


def test_the_cache_follows_the_real_rules(api):
    def hit(*blocks, **fields):
        post(api, messages=[user(list(blocks))], **fields)
        return api.seen()[-1].usage["cache_read_input_tokens"] > 0

    api.always("execute", say("Fine."))
    long, end = "word " * 1000, text(**MARK)
    assert [hit(end), hit(end)] == [False, False], "too short"
    assert [hit(text(long, **MARK)), hit(text(long, **MARK), text())] == [False, True]
    assert not hit(text(long)), "no mark"
    assert hit(text(long), *[text("a")] * 18, end)
    assert not hit(text(long), *[text("b")] * 19, end), "past the look-back"
    assert not hit(text(long, **MARK), system="New")
    assert not hit(text(long, **MARK), **shaped())


def test_verdicts_score_exactly_the_ids_asked_for(api):
    api.on("work-review", verdicts({"1.1": 2, "2.1": None, "9.9": 1}))
    prompt = user("Rules to score: 9.9\nRules to score: 1.1 1.2 1.3 2.1")
    _, events = post(api, stage="work-review", messages=[prompt])
    answer = json.loads("".join(event.get("delta", {}).get("text", "") for event in events))
    scores = {tuple(verdict["ids"]): verdict["score"] for verdict in answer["verdicts"]}
    assert scores == {("1.1",): 2, ("1.2", "1.3"): 5, ("2.1",): None}
