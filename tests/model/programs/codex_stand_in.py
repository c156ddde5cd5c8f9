"""Stands in for Codex 0.177, and refuses what that refuses. Its first argument is a script folder.

It logs each run in `runs`, and answers `exec` with the next entry of `replies` in `script.json`,
or else as an agreeable model would.
"""

import argparse
import json
import os
import sys
import time
import tomllib
from pathlib import Path

FOLDER, ARGUMENTS = Path(sys.argv[1]), sys.argv[2:]
SCRIPT = json.loads((FOLDER / "script.json").read_text())
FEATURES = SCRIPT.get("features", ["hooks", "shell_tool", "unified_exec", "goals", "plugins"])
SETTINGS = {
    "approval_policy", "developer_instructions", "include_environment_context",
    "include_permissions_instructions", "mcp_servers", "model_catalog_json",
    "model_instructions_file", "model_providers", "model_reasoning_effort", "notify",
    "project_doc_max_bytes", "project_root_markers", "skills", "tools", "web_search",
}  # fmt: skip


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def check_strict(node):
    if isinstance(node, dict):
        if node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert set(node["required"]) == set(node["properties"])
        assert "$ref" not in node or len(node) == 1
    for inner in node.values() if isinstance(node, dict) else node:
        if isinstance(inner, dict | list):
            check_strict(inner)


def agree(schema, prompt):
    if "verdicts" in schema["properties"]:
        ids = prompt.splitlines()[-1].removeprefix("Rules to score: ").split()
        return {"verdicts": [{"ids": ids, "reason": "Complies.", "score": 5}]}
    return {"kind": "edits"} if "kind" in schema["properties"] else {"state": "ready", "reason": ""}


def execute():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--ephemeral", "--skip-git-repo-check", "--json"):
        parser.add_argument(flag, action="store_true", required=True)
    for flag in ("-s", "-o", "-m", "--output-schema"):
        parser.add_argument(flag)
    for flag in ("--disable", "-c"):
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("prompt", choices=["-"])
    given = parser.parse_args(ARGUMENTS[1:])
    settings = tomllib.loads("\n".join(given.c))
    for name in set(given.disable) - set(FEATURES):
        sys.exit(f"Error: Unknown feature flag: {name}")
    for name in set(settings) - SETTINGS:
        sys.exit(f"Error: unknown configuration field `{name}` for -c/--config.")
    schema = json.loads(Path(given.output_schema).read_text()) if given.output_schema else {}
    check_strict(schema)
    run = {
        "model": given.m,
        "sandbox": given.s,
        "disabled": given.disable,
        "settings": settings,
        "system": Path(settings["model_instructions_file"]).read_text(),
        "catalog": json.loads(Path(settings["model_catalog_json"]).read_text()),
        "prompt": sys.stdin.read(),
        "folder": os.getcwd(),
        "pid": os.getpid(),
        "environment": dict(os.environ),
    }
    with open(FOLDER / "runs", "a") as runs:
        runs.write(json.dumps(run) + "\n")
    number = len((FOLDER / "runs").read_text().splitlines()) - 1
    reply = (SCRIPT.get("replies", [])[number:] or [{}])[0]
    emit("item.completed", item={"type": "error", "message": "Model metadata not found."})
    emit("error", message="Reconnecting... 1/5")
    time.sleep(reply.get("sleep", 0))
    if "stderr" in reply:
        sys.exit(reply["stderr"])
    if "failure" in reply:
        emit("turn.failed", error={"message": reply["failure"]})
        sys.exit(1)
    agreeable = json.dumps(agree(schema, run["prompt"])) if schema else "OK"
    Path(given.o).write_text(reply.get("text", agreeable))
    emit(
        "turn.completed", usage={"input_tokens": 90, "cached_input_tokens": 40, "output_tokens": 7}
    )


match ARGUMENTS:
    case ["login", "status"]:
        sys.exit(0 if SCRIPT.get("logged_in", True) else "Not logged in")
    case ["features", "list"]:
        print("\n".join(f"{name}  under development  true" for name in FEATURES))
    case ["debug", "models"]:
        print(json.dumps({"models": [{"slug": "large", "tool_mode": "code_mode_only"}]}))
    case ["exec", *_]:
        execute()
    case _:
        sys.exit("error: unexpected argument")
