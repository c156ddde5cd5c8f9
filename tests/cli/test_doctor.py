import json
import os

import pytest

from delta_tui.cli.main import main
from tests.support.api import KEY
from tests.support.replies import error, say
from tests.support.responses_api import ResponsesApi


@pytest.fixture
def api(api):
    for stage in ("answer", "work-review", "triage"):
        api.always(stage, say("OK"))
    return api


@pytest.fixture
def doctor(repo, capsys):
    def doctor(*flags):
        """The exit code, and the words of everything that isn't simply fine, by topic."""
        code = main(["doctor", "-w", str(repo.path), "--format", "json", *flags])
        checks = json.loads(capsys.readouterr().out)["checks"]
        troubles = [check for check in checks if check["state"] in ("problem", "warning")]
        assert all(check["remedy"] for check in troubles)
        return code, {check["topic"]: f"{check['detail']} {check['remedy']}" for check in troubles}

    return doctor


def test_each_role_is_sent_a_small_request_of_its_own_kind(api, repo, capsys):
    assert main(["doctor", "-w", str(repo.path)]) == 0
    shown = capsys.readouterr().out
    assert "ok       guidelines   3 rules from AGENTS.md" in shown
    assert shown.endswith("Delta is ready.\n") and KEY not in shown
    assert api.stages == ["answer", "work-review", "triage"]
    bodies = [seen.body for seen in api.seen()]
    assert [("tools" in body, "output_config" in body) for body in bodies] == [
        (True, False), (False, True), (False, True),
    ]  # fmt: skip
    assert repo.git("status", "--porcelain") == ""


def test_with_no_credentials_no_request_is_made(api, doctor, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    code, troubles = doctor()
    assert (code, list(troubles), api.seen()) == (2, ["credentials"], [])
    assert "ANTHROPIC_API_KEY" in troubles["credentials"]


def test_a_refused_key(api, doctor):
    api.refuse(key=KEY)
    code, troubles = doctor()
    assert (code, list(troubles)) == (2, ["credentials"])
    assert KEY not in troubles["credentials"]


def test_an_unknown_model(api, doctor):
    api.refuse(model="gpt-5")
    code, troubles = doctor("--fast-model", "gpt-5")
    assert (code, list(troubles)) == (2, ["models"])
    assert troubles["models"].startswith("gpt-5 (fast): The endpoint does not know")


def test_a_model_that_takes_no_tools_is_not_ready_as_the_agent(api, doctor):
    api.on("answer", error(400, "This model does not support tools"))
    code, troubles = doctor()
    assert code == 2 and "(agent): The API rejected the request: This model" in troubles["models"]
    assert "doctor" not in troubles["models"]


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 413, 429, 500, 529])
def test_the_servers_own_words_are_shown_and_the_doctor_is_not_the_remedy(api, doctor, status):
    api.on("work-review", error(status, "Fill in the quince form"))
    code, troubles = doctor()
    (trouble,) = troubles.values()
    assert code == 2 and "Fill in the quince form" in trouble and "doctor" not in trouble


def test_openais_default_models_are_tried_with_the_api_that_they_need(serve, doctor):
    server = serve(ResponsesApi())
    for stage in ("answer", "work-review", "triage"):
        server.always(stage, say("OK"))
    assert doctor("--provider", "openai") == (0, {})
    with_tools = [seen.path for seen in server.seen() if "tools" in seen.wire]
    assert with_tools[-1] == "/v1/responses"


def test_every_problem_is_reported_in_one_run(api, repo, doctor, monkeypatch, tmp_path):
    repo.write("AGENTS.md", "")
    repo.write(".delta.yaml", "modles: {}\n")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "nonsense")
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setenv("DELTA_HOME", os.fspath(repo.write("a-file", "") / "state"))
    code, troubles = doctor("--sandbox")
    assert code == 2
    assert list(troubles) == [
        "git",
        "bash",
        "state",
        "guidelines",
        "settings",
        "sandbox",
        "endpoint",
    ]


def test_untrusted_settings_are_a_warning_and_never_run(api, repo, doctor):
    repo.write(".delta.yaml", 'checks: [{rule: "1.1", run: "touch ran"}]\n')
    code, troubles = doctor()
    assert (code, list(troubles), repo.has("ran")) == (0, ["settings"], False)
