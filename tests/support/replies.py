"""What a test tells the loopback API to answer."""

import json
from dataclasses import dataclass

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    422: "invalid_request_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple = ()
    """Pairs of a name and its input. An input that is a string is sent as it is."""
    stop_reason: str = "end_turn"
    thought: str | None = None
    ending: str = "whole"
    """Or how the stream breaks off: dropped, cut, hang, pings, or the type of an error event."""
    stop_details: dict | None = None


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    retry_after: object = None
    html: bool = False
    """The message is sent as a web page, as a proxy would."""
    code: str | None = None
    headers: tuple = ()
    """Pairs of a name and a value."""

    @property
    def body(self):
        kind = ERROR_TYPES.get(self.status, "api_error")
        details = {"details": {"error_code": self.code}} if self.code else {}
        return {"type": "error", "error": {"type": kind, "message": self.message, **details}}


def say(text, thought=None):
    return Answer(text, thought=thought)


def data(value):
    return Answer(json.dumps(value))


def call(name, /, **arguments):
    return calls((name, arguments))


def calls(*pairs, text="", stop_reason="tool_use"):
    return Answer(text, pairs, stop_reason)


def raw(text, stop_reason="end_turn"):
    return Answer(text, stop_reason=stop_reason)


def refusal(category="cyber", explanation="This could enable harm."):
    details = {"type": "refusal", "category": category, "explanation": explanation}
    return Answer(stop_reason="refusal", stop_details=details)


def verdicts(scores=None, default=5, findings=(), **fields):
    """Scores exactly the ids that the request asks for. `fields` go into each failing verdict."""

    def answer(seen):
        groups, failing = {}, []
        for rule_id in seen.rule_ids:
            score = (scores or {}).get(rule_id, default)
            if score in (5, None):
                groups.setdefault(score, []).append(rule_id)
                continue
            words = {"reason": f"Rule {rule_id} is broken.", "fix": f"Follow rule {rule_id}."}
            failing.append(
                {"ids": [rule_id], **words, "score": score, "findings": list(findings), **fields}
            )
        clean = [
            {
                "ids": ids,
                "reason": "Complies." if score else "Does not apply.",
                "score": score,
                "fix": "",
                "findings": [],
            }
            for score, ids in groups.items()
        ]
        return data({"verdicts": failing + clean})

    return answer


def look(*entries, unsure=None):
    """Passes the ids asked for, but is unsure of some (or else the first), and looks things up."""

    def answer(seen):
        doubted = unsure or seen.rule_ids[:1]
        doubt = {"ids": doubted, "reason": "Need to see more.", "score": 5, "unsure": True}
        passed = [rule_id for rule_id in seen.rule_ids if rule_id not in doubted]
        rest = [{"ids": passed, "reason": "Complies.", "score": 5}] if passed else []
        return data({"verdicts": [doubt, *rest], "look": list(entries)})

    return answer


def error(status, message="A scripted error.", retry_after=0, **fields):
    """An HTTP error. `retry_after=None` leaves the header out, so the client really backs off."""
    return Failure(status, message, retry_after, **fields)


def page(status, html):
    return Failure(status, html, retry_after=0, html=True)


def dropped(text="Half a rep"):
    """The connection breaks after `text`."""
    return Answer(text, ending="dropped")


def cut(text="Half a rep"):
    """The stream ends cleanly after `text`, with no stop reason."""
    return Answer(text, ending="cut")


def stream_error(kind="overloaded_error", text="Half a rep"):
    return Answer(text, ending=kind)


def hang(text=""):
    """Nothing more comes after `text`, until the client gives up."""
    return Answer(text, ending="hang")


def pings(text=""):
    """Only pings come after `text`, until the client gives up."""
    return Answer(text, ending="pings")
