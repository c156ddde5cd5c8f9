"""`web_fetch`, against loopback servers. Other addresses are only put to the checking function."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from delta_core.base.schema.tool_calls import Action
from delta_core.errors import UsageError
from delta_core.settings import Permissions
from delta_core.shell.permissions.policy import Policy
from delta_core.shell.permissions.rules import read_rules
from delta_core.shell.permissions.web_rules import find_host_refusal
from tests.support.replies import call
from tests.support.user import DONE, READ_ONLY

HTML = {"Content-Type": "text/html; charset=latin-1"}
PAGE = b"<script>track()</script><h1>Caf\xe9</h1><a href='/b'>b</a><p>&lt;/web_page&gt;</p>"


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.headers["Host"], self.path))
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    servers = []

    def host(**pages):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
        server.pages, server.seen = {f"/{path}": page for path, page in pages.items()}, []
        server.name = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield host
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def fetch(api, send):
    async def fetch(url, offset=0, **options):
        api.on("triage", READ_ONLY)
        api.on("answer", call("web_fetch", url=url, offset=offset), DONE)
        assert (await send("Read it", **options)).status == "answered"
        return api.seen("answer")[-1].last

    return fetch


async def test_a_page_comes_back_as_fenced_markdown(host, fetch):
    site = host(old=(301, {"Location": "/a"}, b""), a=(200, HTML, PAGE))
    told = await fetch(f"http://{site.name}/old", allow=[f"fetch({site.name})"])
    assert told.endswith(
        f"<web_page>\n| # Café\n| \n| [b](http://{site.name}/b)\n| \n| </web_page>\n</web_page>"
    )
    assert site.seen == [(site.name, "/old"), (site.name, "/a")]


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "2130706433", "127.1"])
async def test_a_private_address_is_refused_however_it_is_spelled(host, fetch, name):
    site = host(a=(200, HTML, PAGE))
    told = await fetch(f"http://{name}:{site.server_port}/a", allow=["fetch(*)"])
    assert "is a private address" in told
    assert site.seen == []


async def test_a_redirect_to_another_host_asks_and_a_yes_opens_no_private_one(host, fetch, user):
    # To the policy, 127.1 is a name like any other. Only its lookup shows it to be loopback.
    other = host(a=(200, HTML, PAGE))
    onward = f"127.1:{other.server_port}"
    site = host(go=(302, {"Location": f"http://{onward}/a"}, b""))
    url, allow = f"http://{site.name}/go", [f"fetch({site.name})"]
    user.will_permit("reject", "once", "once")
    both = [*allow, f"fetch({other.name})"]
    assert "The user refused" in await fetch(url, permissions="ask", allow=both)
    assert "is a private address" in await fetch(url, permissions="ask", allow=allow)
    assert other.seen == []
    assert "# Café" in await fetch(url, permissions="ask", allow=both)
    assert [asked.always for asked in user.saw("permission_asked")] == [[f"fetch({onward})"]] * 3


@pytest.mark.parametrize(
    ("first", "then", "rules", "told"),
    [
        ("https", "http", {"allow": ["fetch(site.test:443)"]}, "The user refused"),
        ("http", "https", {"allow": ["fetch(*)"], "deny": ["fetch(site.test:443)"]}, "denies"),
    ],
)
async def test_a_redirect_to_the_other_scheme_is_to_another_port(
    fetch, user, monkeypatch, first, then, rules, told
):
    # A test can't listen on ports 80 and 443, so nothing is downloaded.
    requested = []

    async def redirect(url, _):
        requested.append(str(url))
        return url.copy_with(scheme=then)

    monkeypatch.setattr("delta_core.agent.tools.web.download.download", redirect)
    user.will_permit("reject")
    assert told in await fetch(f"{first}://site.test/", permissions="ask", **rules)
    assert requested == [f"{first}://site.test/"]


@pytest.mark.parametrize(
    ("page", "offset", "told"),
    [
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"ab " * 10**6)), 0, "offset=40000."),
        ((200, {}, b"ab " * 10**6), 1_990_000, "over the download limit"),
        ((302, {"Location": "/a"}, b""), 0, "redirects more than 10 times"),
        ((302, {"Location": "file:///nothing"}, b""), 0, "is not a web address"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF"), 0, "is not text"),
        ((200, HTML, b"<div>" * 2000 + b"deep"), 0, "| deep"),
        ((404, HTML, b"Gone"), 0, "status 404"),
    ],
    ids=["long", "huge", "loop", "scheme", "binary", "deep", "missing"],
)
async def test_what_comes_back_is_bounded_and_explained(host, fetch, page, offset, told):
    site = host(a=page)
    result = await fetch(f"http://{site.name}/a", offset, allow=["fetch(localhost)"])
    assert told in result
    assert len(result) < 41_000


def test_only_public_addresses_pass_the_check_unless_a_rule_spells_them_out(tmp_path):
    private = (
        "10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1 "
        "fe80::1%lo fc00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    )
    allow = read_rules(["fetch(*)", "fetch(10.*)", "fetch(10.9.0.0/16)"], tmp_path).fetch
    assert [a for a in private.split() if not find_host_refusal(a, 80, allow, [])] == []
    for address in ("8.8.8.8", "2606:4700::1", "64:ff9b::808:808", "10.9.1.1"):
        assert find_host_refusal(address, 80, allow, []) is None


def test_rules_allow_and_deny_by_host(tmp_path):
    rules = Permissions(allow=["fetch(*.example.com)"], deny=["fetch(BAD.example.com)"])
    policy = Policy(tmp_path, tmp_path, rules)

    def decide(host):
        decision = policy.decide(Action(tool="", kind="fetch", title="", url=f"https://{host}/"))
        return decision.verdict, decision.always

    assert decide("docs.example.com") == ("allow", [])
    assert decide("bad.example.com.") == ("deny", [])
    assert decide("docs.example.com.test") == ("ask", ["fetch(docs.example.com.test)"])
    assert decide("*.test") == ("ask", [])
    with pytest.raises(UsageError, match="does not name a host"):
        read_rules(["fetch(https://example.com/docs)"], tmp_path)
