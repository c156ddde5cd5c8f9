"""An agent that calls Delta's hooks with Claude Code's payloads, and a reviewer for its work."""

import json
import time
from itertools import count

from delta_core.hosts.hooks.entry import respond
from delta_core.hosts.hooks.git_hook import find_objection
from delta_core.hosts.hooks.session import list_sessions
from tests.support.journals import read_sole_conversation
from tests.support.replies import verdicts

BAD = 'def total():\n    """Adds."""\n    print("forbidden")\n'
GOOD = 'def total():\n    """Adds."""\n    return 0\n'


def judge_by_content(seen):
    return verdicts({"1.1": 2} if 'print("forbidden")' in seen.text else {})(seen)


def fire(agent, payload):
    """Returns the JSON objects that the hook prints."""
    printed = []
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    respond(agent, data, printed.append, time.time())
    return [json.loads(line) for line in "".join(printed).splitlines()]


def ask_git(repo):
    """Why git's hook would hold a push of HEAD. None means that it would not."""
    refs = f"refs/heads/main {repo.git('rev-parse', 'HEAD')} refs/heads/main {'0' * 40}\n"
    return find_objection(repo.path, refs)


def list_reviewed_files(repo):
    events = read_sole_conversation(repo.path)
    return [event.report.files for event in events if event.type == "reviewed"]


def get_denial(answer):
    specific = answer.get("hookSpecificOutput", {})
    assert specific.get("permissionDecision") in (None, "deny")
    return specific.get("permissionDecisionReason")


def get_context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def reports_failure(answer):
    """Whether a stop is let through, and the user is told that rule 1.1 fails."""
    return "decision" not in answer and "\n- 1.1: " in answer["systemMessage"]


class Claude:
    prompt_id = None
    """Only recent versions send one."""

    def __init__(self, repo, session_id="one"):
        self.repo, self.session_id, self._ids = repo, session_id, count()

    def make_payload(self, event, **fields):
        common = {"session_id": self.session_id, "cwd": str(self.repo.path), "transcript_path": ""}
        if self.prompt_id:
            common["prompt_id"] = self.prompt_id
        return {**common, "hook_event_name": event, **fields}

    def fire(self, event, **fields):
        return next(iter(fire("claude", self.make_payload(event, **fields))), {})

    def prompt(self, text="Add a total"):
        return self.fire("UserPromptSubmit", prompt=text)

    def ask_to_run(self, command, **fields):
        self._call = {"tool_name": "Bash", "tool_input": {"command": command}}
        self._call["tool_use_id"] = f"toolu_{next(self._ids)}"
        return self.fire("PreToolUse", **self._call, **fields)

    def ask_to_use(self, tool, **arguments):
        return self.fire("PreToolUse", tool_name=tool, tool_input=arguments)

    def run(self, command, code=0):
        assert self.ask_to_run(command) == {}
        if code:
            return self.fire("PostToolUseFailure", **self._call, error=f"Exit code {code}\nfailed")
        return self.fire("PostToolUse", **self._call, tool_response={"stdout": "fine"})

    def write(self, name, text):
        assert set(self.edit(name, text)) <= {"hookSpecificOutput"}

    def edit(self, name, text):
        """Writes a file, and returns the answer that follows."""
        call = {"tool_name": "Write", "tool_input": {"file_path": str(self.repo.path / name)}}
        call["tool_use_id"] = f"toolu_{next(self._ids)}"
        assert self.fire("PreToolUse", **call) == {}
        self.repo.write(name, text)
        return self.fire("PostToolUse", **call, tool_response={"success": True})

    def stop(self, again=False, **fields):
        return self.fire("Stop", stop_hook_active=again, last_assistant_message="Done.", **fields)

    @property
    def session(self):
        return list_sessions(self.repo.path)[0]
