"""A loopback stand-in for the parts of GitHub's REST API that the action reads."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

TOKEN = "a-job-token"
HEAD = {"ref": "topic", "repo": {"id": 7}}
ROLES = {"lead": "write", "triager": "read"}


class GitHub(HTTPServer):
    """Pull request 1 of team/shop. Each thing happens a second after the last."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events, self.runs, self.commits, self._seconds = [], [], [], count()

    def _now(self):
        return "2027-01-01T00:{:02}:{:02}Z".format(*divmod(next(self._seconds), 60))

    def push(self, commit, fork=HEAD["repo"]["id"], message=""):
        self.commits.append({"sha": commit, "commit": {"message": message}})
        run = {"head_sha": commit, "head_repository": {"id": fork}, "created_at": self._now()}
        self.runs.insert(0, run)

    def label(self, by="lead", name="delta-waive", event="labeled"):
        actor = {"login": by, "type": "Bot" if by.endswith("[bot]") else "User"}
        facts = {"event": event, "label": {"name": name}, "actor": actor}
        self.events.append({"id": len(self.events), "created_at": self._now(), **facts})

    def answer(self, path, query):
        size = int(query.get("per_page", 30))
        page = slice((int(query.get("page", 1)) - 1) * size, int(query.get("page", 1)) * size)
        match path.removeprefix("/repos/team/shop/").split("/"):
            case ["issues", "1", "events"]:
                return self.events[page]
            case ["pulls", "1"]:
                labels = [e["label"] for e in self.events[-1:] if e["event"] == "labeled"]
                head = HEAD | {"sha": self.commits[-1]["sha"]}
                return {"number": 1, "head": head, "labels": labels}
            case ["pulls", "1", "commits"]:
                return self.commits[page]
            case ["collaborators", login, "permission"]:
                return {"permission": ROLES[login]}
            case ["actions", "runs"] if query["branch"] == HEAD["ref"]:
                before = query["created"].removeprefix("<")
                return {"workflow_runs": [r for r in self.runs if r["created_at"] < before][page]}
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_error(403)
            return
        url = urlsplit(self.path)
        if (answer := self.server.answer(url.path, dict(parse_qsl(url.query)))) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass
