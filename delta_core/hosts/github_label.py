"""Prints the commit that a pull request had when a maintainer labelled it, for the GitHub action.

The trailers up to that commit are the ones that the maintainer accepted. An author chooses a
commit's dates, and a job that is run again gets its old event. So all of this is asked of GitHub:
whether the label is there now, who added it and when, and which push last started a workflow
before then. In any doubt, nothing is printed, and so no waiver is accepted.

A merge queue may squash or rebase the commits. There the queue's own commit is printed, if it asks
for no other waivers than those that the maintainer accepted on the pull request.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from delta_core.errors import DeltaError
from delta_core.review.waivers.trailers import read_trailers

_PAGE_SIZE = 100
_MOST_PAGES = 30
_TIMEOUT_SECONDS = 30
_QUEUE_BRANCH = re.compile(r"/pr-(\d+)-[0-9a-f]+$")


class GitHub:
    """Reads one repository through GitHub's REST API."""

    def __init__(self, api_url: str, repository: str, token: str) -> None:
        self._url = f"{api_url}/repos/{repository}"
        self._token = token

    def get(self, path: str, **query: str | int) -> Any:
        request = Request(f"{self._url}/{path}?{urlencode(query)}")
        request.add_header("Accept", "application/vnd.github+json")
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response)

    def list_all(self, path: str, field: str = "", **query: str) -> Iterator[Any]:
        """Yields the items of every page. `field` holds them, if a page is no plain list."""
        for number in range(1, _MOST_PAGES + 1):
            page = self.get(path, **query, per_page=_PAGE_SIZE, page=number)
            items = page[field] if field else page
            yield from items
            if len(items) < _PAGE_SIZE:
                return
        raise DeltaError("The pull request's history is too long.", "Open a new pull request.")


def find_labelled_commit(github: GitHub, pull_request: dict[str, Any], label: str) -> str:
    """Returns the pull request's head when it got the label. Raises DeltaError if none counts."""
    changes = []
    for event in github.list_all(f"issues/{pull_request['number']}/events"):
        is_about_label = event["event"] in ("labeled", "unlabeled")
        if is_about_label and event["label"]["name"].casefold() == label.casefold():
            changes.append(event)
    last = max(changes, key=lambda event: (event["created_at"], event["id"]), default=None)
    if last is None or last["event"] != "labeled":
        raise DeltaError("The label has been removed.", "A maintainer can add it again.")
    if not _is_maintainer(github, last["actor"]):
        raise DeltaError(
            "The label was not added by a person with write access.",
            "A maintainer can remove it and add it again.",
        )
    return _find_head_before(github, pull_request["head"], last["created_at"])


def find_queued_commit(github: GitHub, group: dict[str, Any], label: str) -> str:
    """Returns a merge queue's commit if its waivers were accepted, or "" if there is no label."""
    if not (named := _QUEUE_BRANCH.search(group["head_ref"])):
        return ""
    pull_request = github.get(f"pulls/{named[1]}")
    if label.casefold() not in [one["name"].casefold() for one in pull_request["labels"]]:
        return ""
    labelled = find_labelled_commit(github, pull_request, label)
    commits = list(github.list_all(f"pulls/{named[1]}/commits"))
    ids = [commit["sha"] for commit in commits]
    again = "A maintainer can remove the label and add it again."
    # GitHub lists at most 250 commits, so the list may end before the head.
    if labelled not in ids or pull_request["head"]["sha"] not in ids:
        raise DeltaError("The labelled commit could not be traced to the queued one.", again)
    messages = [commit["commit"]["message"] for commit in commits]
    if read_trailers("\n".join(messages[ids.index(labelled) + 1 :])):
        raise DeltaError("A waiver was asked for after the label was added.", again)
    # A squashed commit's message can come from the pull request's text, which the author edits.
    accepted = read_trailers("\n".join(messages))
    if any(one not in accepted for one in read_trailers(group["head_commit"]["message"])):
        raise DeltaError(
            "The queued commit asks for a waiver that none of the pull request's commits does.",
            "Take that line out of the pull request's description.",
        )
    return str(group["head_sha"])


def _is_maintainer(github: GitHub, actor: dict[str, Any]) -> bool:
    """Bots and people with the triage role can add labels too."""
    if actor["type"] != "User":
        return False
    access = github.get(f"collaborators/{quote(actor['login'], safe='')}/permission")
    return access["permission"] in ("admin", "write")


def _find_head_before(github: GitHub, head: dict[str, Any], moment: str) -> str:
    """The commit of the branch's last run that began before `moment`. A re-run keeps that time."""
    query = {"event": "pull_request", "branch": head["ref"], "created": f"<{moment}"}
    for run in github.list_all("actions/runs", "workflow_runs", **query):
        # Runs come newest first. Another fork may have a branch of the same name.
        is_own = (run["head_repository"] or {}).get("id") == head["repo"]["id"]
        if is_own and run["created_at"] < moment and re.fullmatch("[0-9a-f]+", run["head_sha"]):
            return str(run["head_sha"])
    raise DeltaError("The label is older than the first review.", "Remove it and add it again.")


def main() -> None:
    variables = os.environ
    try:
        event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
        repository = variables["GITHUB_REPOSITORY"]
        github = GitHub(variables["GITHUB_API_URL"], repository, variables["TOKEN"])
        if "merge_group" in event:
            print(find_queued_commit(github, event["merge_group"], variables["LABEL"]))
        else:
            print(find_labelled_commit(github, event["pull_request"], variables["LABEL"]))
        return
    except DeltaError as error:
        cause = str(error)
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = (
            f"GitHub did not say who added the label ({' '.join(str(error).split())}). "
            "Give the job the permissions `actions: read` and `pull-requests: read`."
        )
    print(f"::warning title=Delta::No waiver is accepted. {cause}", file=sys.stderr)


if __name__ == "__main__":
    main()
