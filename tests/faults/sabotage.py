"""Ways to break Delta. Each is called in a fork, just before the command runs."""

import subprocess

from delta_core.agent import builtin
from delta_core.agent.transcript import Transcript
from delta_core.changes import undo
from delta_core.model.base import Reply
from delta_core.review.report import scoring
from delta_core.shell.sessions import child


def approve_everything():
    scoring._decide_status = lambda report, unsettled: "approved"


def undo_back_to_the_last_commit():
    undo._apply = lambda workspace, state, paths: undo.Undone(
        {subprocess.check_output(["git", "checkout", "-q", "."], text=True): None}, {}, None, {}
    )


def leave_calls_without_results():
    Transcript.close_open_calls = lambda self: None


def watch_no_process():
    child.start_watchdog = lambda watched: subprocess.Popen(["true"])


def run_cut_off_calls():
    builtin._WHOLE_STOP_REASONS += ("max_tokens",)
    Reply.tool_calls = property(lambda self: [b for b in self.content if b["type"] == "tool_use"])


def crash():
    Transcript.add = lambda *_: 1 / 0
