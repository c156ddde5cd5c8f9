"""Stands in for `copilot`. It passes every rule, unless `REPLY` or `FAILURE` says otherwise."""

import argparse
import json
import os
import sys

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("log")
parser.add_argument("-s", action="store_true", required=True)
for switch in ("ask-user", "custom-instructions", "auto-update", "remote-export"):
    parser.add_argument(f"--no-{switch}", action="store_true")
parser.add_argument("--disable-builtin-mcps", action="store_true")
parser.add_argument("--disable-mcp-server", action="append")
parser.add_argument("--available-tools", nargs="*")
parser.add_argument("--reasoning-effort", choices=["low", "medium", "high"])
parser.add_argument("--usage-output-file")
parser.add_argument("--model")
options, prompt = parser.parse_args(), sys.stdin.read()

run = {**vars(options), "prompt": prompt, "folder": os.getcwd(), "environment": dict(os.environ)}
with open(options.log, "a") as log:
    print(json.dumps(run), file=log)
if "FAILURE" in os.environ:
    sys.exit(os.environ["FAILURE"])
ids = prompt.rpartition("Rules to score: ")[2].split()
verdicts = [{"ids": ids, "reason": "Fine.", "score": 5}]
print(os.environ.get("REPLY") or json.dumps({"verdicts": verdicts}))
usage = {"inputTokens": 90, "cacheReadTokens": 40, "cacheWriteTokens": 0, "outputTokens": 7}
with open(options.usage_output_file, "w") as file:
    json.dump({"modelMetrics": {"large": {"usage": usage}}}, file)
