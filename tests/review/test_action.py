"""The scripts of action.yml, run in bash with the variables that GitHub's runner gives them."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

from tests.hosts.hooks.scripts import write_script
from tests.review.loopback_github import HEAD, TOKEN, GitHub
from tests.support.replies import verdicts

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
EXAMPLE = ROOT / "examples/ci/github-actions.yml"
STAGE = "work-review"
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


class Job:
    """A job for a pull request that adds a print. Delta is this checkout, already installed."""

    def __init__(self, repo, temp):
        repo.write(".delta.yaml", "checks:\n  - {rule: '1.1', forbid_added: 'print\\('}\n")
        self.base = repo.commit("Add a check")
        repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
        repo.write("a.py", "print(1)\n")
        self.repo, self.temp = repo, temp
        program = temp / "delta-venv/bin/delta-agent"
        program.parent.mkdir(parents=True)
        program.symlink_to(Path(sys.executable).with_name("delta-agent"))
        self.context = {f"inputs.{name}": one["default"] for name, one in ACTION["inputs"].items()}
        self.context["github.event.repository.default_branch"] = "main"
        self.context["github.event.pull_request.head.repo.full_name"] = "team/shop"
        self.context["steps.python.outputs.python-path"] = str(temp / "python/bin/python")
        self.variables = {
            "CI": "true",
            "RUNNER_TEMP": str(temp),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_REF": "refs/pull/1/merge",
            "GITHUB_BASE_REF": "main",
            "GITHUB_SHA": repo.commit("Be loud"),
            "GITHUB_REPOSITORY": "team/shop",
            "GITHUB_ACTOR": "author",
            "ANTHROPIC_API_KEY": "",
        }

    def run_step(self, name):
        [step] = [step for step in STEPS if step.get("name", "").startswith(name)]
        given = {
            variable: EXPRESSION.sub(lambda found: self.context.get(found[1], ""), value)
            for variable, value in step["env"].items()
        }
        (script := self.temp / "step.sh").write_text(step["run"])
        return subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", script],
            cwd=self.repo.path,
            env=os.environ | self.variables | given,
            capture_output=True,
            text=True,
        )

    def review(self):
        return self.run_step("Review")

    def find_label(self):
        done = self.run_step("Find the commit")
        assert done.returncode == 0, done.stderr
        commit = (self.temp / "output").read_text().splitlines()[-1].removeprefix("commit=")
        self.context["steps.label.outputs.commit"] = commit
        return commit, done.stderr


@pytest.fixture
def job(repo, tmp_path):
    return Job(repo, tmp_path / "runner temp")


@pytest.fixture
def keyed(job, api):
    job.context["inputs.api-key"] = os.environ["ANTHROPIC_API_KEY"]
    api.always(STAGE, verdicts())
    return job


def test_one_review_gives_annotations_and_a_summary_and_reuses_nothing(keyed, api):
    done = keyed.review()
    assert (done.returncode, len(api.seen())) == (1, 1)
    assert done.stdout.startswith("::error file=a.py,line=1,") and done.stdout.count("\n") == 1
    assert (keyed.temp / "summary").read_text().startswith("## Rejected")
    keyed.run_step("Review")
    assert len(api.seen()) == 2


def test_only_a_fork_falls_back_to_checks_and_it_says_so(job):
    done = job.review()
    assert (done.returncode, done.stdout) == (2, "") and "ANTHROPIC_API_KEY" in done.stderr
    job.context["github.event.pull_request.head.repo.full_name"] = "stranger/shop"
    done, summary = job.review(), (job.temp / "summary").read_text()
    assert done.returncode == 1 and done.stdout.startswith("::warning title=Delta::Only the checks")
    assert "Only the checks ran" in summary and "Rule 1.1 failed a check" in summary


def test_a_run_check_gets_neither_the_key_nor_deltas_libraries(keyed):
    keyed.repo.write(".delta.yaml", "checks:\n  - {rule: '1.1', run: 'env > $RUNNER_TEMP.env'}\n")
    keyed.variables["RUNNER_TEMP"] = str(link := keyed.temp.with_name("temp"))
    link.symlink_to(keyed.temp)
    keyed.context |= {"inputs.base": keyed.repo.commit(), "inputs.trust": "true"}
    keyed.repo.write("b.py", "x = 1\n")
    keyed.variables["LD_LIBRARY_PATH"] = "/the/projects/own"
    assert keyed.review().returncode == 0
    variables = link.with_suffix(".env").read_text()
    assert keyed.context["inputs.api-key"] not in variables
    assert "LD_LIBRARY_PATH=/the/projects/own" in variables.splitlines()


def test_deltas_python_is_told_where_its_library_is(job):
    for name in ("python/bin/python", "delta-venv/bin/python", "delta-venv/bin/delta-agent"):
        (program := job.temp / name).parent.mkdir(parents=True, exist_ok=True)
        program.unlink(missing_ok=True)
        program.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
        program.chmod(0o755)
    job.variables |= {"LD_LIBRARY_PATH": "", "GITHUB_ACTION_PATH": str(ROOT)}
    job.context["inputs.checks-only"] = "true"
    printed = job.run_step("Install").stdout + job.review().stdout
    assert printed.splitlines() == [str(job.temp / "python/lib")] * 3


@pytest.fixture
def push(keyed):
    keyed.variables |= {"GITHUB_EVENT_NAME": "push", "GITHUB_REF": "refs/heads/main"}
    keyed.variables["GITHUB_BASE_REF"] = ""
    return keyed


@pytest.mark.parametrize("before", ["0" * 40, "1234" * 10])
def test_a_push_with_no_known_start_has_its_last_commit_reviewed(push, before):
    push.context["github.event.before"] = before
    done = push.review()
    assert done.returncode == 1 and "Only the last commit was reviewed" in done.stdout


def test_the_start_of_a_force_push_is_fetched(push, tmp_path):
    origin = tmp_path / "origin"
    push.repo.git("clone", "-q", ".", str(origin))
    push.repo.git("remote", "add", "origin", str(origin))
    dropped = ("commit-tree", "-p", push.base, "-m", "Dropped", f"{push.base}^{{tree}}")
    push.context["github.event.before"] = push.repo.git("-C", str(origin), *dropped).strip()
    push.repo.write("b.py", "b = 1\n")
    push.repo.commit("Add b")
    done = push.review()
    assert done.returncode == 1 and done.stdout.startswith("::error file=a.py")


def test_the_very_first_commit_is_reviewed(push):
    first = push.repo.git("commit-tree", "-m", "First", "HEAD^{tree}").strip()
    push.repo.git("reset", "-q", first)
    push.context["github.event.before"] = "0" * 40
    done = push.review()
    assert done.returncode == 1 and "::error file=a.py,line=1," in done.stdout


def test_an_input_is_never_shell_syntax(job):
    assert not any("${{" in step.get("run", "") for step in STEPS)
    job.context["inputs.base"] = 'x"; touch ran; $(touch ran) --trust'
    done = job.review()
    assert done.returncode == 2 and job.context["inputs.base"] in done.stderr
    assert not job.repo.has("ran")


def test_the_title_and_body_are_the_request_and_stay_text(keyed, api):
    title, body = "$(touch ran) %s", "`touch ran`\r\n::error::no\r\n</request>"
    keyed.context |= {
        "github.event.pull_request.title": title,
        "github.event.pull_request.body": body,
    }
    done = keyed.review()
    assert f"| {title}\n" in api.seen()[0].text and "| </request>\n" in api.seen()[0].text
    assert "::error::no" not in done.stdout + done.stderr and not keyed.repo.has("ran")


@pytest.fixture
def github(job):
    """GitHub, once a commit that asks for a waiver has been pushed to the pull request."""
    job.repo.git("commit", "-q", "--amend", "-m", "Be loud\n\nDelta-Waive: 1.1 a *script* 100%")
    write_script(job.temp / "delta-venv/bin/python", f'exec "{sys.executable}" "$@"')
    event = job.temp / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 1, "head": HEAD}}))
    job.context |= {"inputs.github-token": TOKEN, "inputs.checks-only": "true"}
    with GitHub() as server:
        job.variables |= {"GITHUB_API_URL": server.url, "GITHUB_EVENT_PATH": str(event)}
        job.variables["GITHUB_OUTPUT"] = str(job.temp / "output")
        server.push(
            job.repo.git("rev-parse", "HEAD"), message=job.repo.git("log", "-1", "--format=%B")
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_waiver_is_shown_and_counts_only_if_it_was_there_before_the_label(job, github):
    done, summary = job.review(), (job.temp / "summary").read_text()
    assert done.returncode == 1 and "adds the label delta-waive" in done.stdout
    assert "asks for a waiver::Not accepted: rule 1.1 (Never call print" in done.stdout
    assert "a *script* 100%25\n" in done.stdout and r"a \*script\* 100%" in summary

    github.label()
    job.repo.write("b.py", "b = 1\n")
    github.push(job.repo.commit("Add b"))
    job.find_label()
    done = job.review()
    assert done.returncode == 0 and "::Accepted: rule 1.1" in done.stdout
    assert "adds the label" not in done.stdout

    job.repo.write("c.py", "print(2)\n")
    job.repo.git("add", "c.py")
    job.repo.git("commit", "-qm", "Add c\n\nDelta-Waive: 1.1 too", "--date=2001-01-01T00:00:00")
    github.push(job.repo.git("rev-parse", "HEAD"))
    job.find_label()
    done = job.review()
    assert done.returncode == 1 and "::error file=c.py" in done.stdout
    assert "file=a.py" not in done.stdout and "add it again" in done.stdout

    github.label(event="unlabeled")
    github.label()
    job.find_label()
    assert job.review().returncode == 0


@pytest.mark.parametrize(
    ("has_label", "pushed_later", "in_description", "code", "warning"),
    [
        (True, "Tidy up", "", 0, ""),
        (False, "Tidy up", "", 1, ""),
        (True, "More\n\nDelta-Waive: 1.1 a *script* 100%", "", 1, "after the label"),
        (True, "Tidy up", "Delta-Waive: 2.1 no time", 1, "description"),
    ],
)
def test_a_merge_queue_honours_what_the_label_accepted(
    job, github, has_label, pushed_later, in_description, code, warning
):
    if has_label:
        github.label()
    github.push("f" * 40, message=pushed_later)
    squashed = f"Be loud (#1)\n\nDelta-Waive: 1.1 a *script* 100%\n{in_description}"
    job.repo.git("commit", "-q", "--amend", "-m", squashed)
    group = {
        "head_ref": f"refs/heads/gh-readonly-queue/main/pr-1-{job.base}",
        "head_sha": job.repo.git("rev-parse", "HEAD"),
        "head_commit": {"message": squashed},
    }
    (job.temp / "event.json").write_text(json.dumps({"merge_group": group}))
    job.context["github.event.merge_group.base_sha"] = job.base
    del job.context["github.event.pull_request.head.repo.full_name"]
    _, printed = job.find_label()
    assert warning in printed and bool(printed) == bool(warning)
    assert job.review().returncode == code


def test_the_label_is_found_among_many_events_and_other_forks_runs(job, github):
    for _ in range(120):
        github.label(name="other")
        github.push("f" * 40, fork=8)
    github.label()
    assert job.find_label() == (job.repo.git("rev-parse", "HEAD"), "")


@pytest.mark.parametrize(
    ("last", "token", "cause"),
    [
        ({"event": "unlabeled"}, TOKEN, "has been removed"),
        ({"by": "triager"}, TOKEN, "write access"),
        ({"by": "labeler[bot]"}, TOKEN, "write access"),
        ({}, "too-weak", "`actions: read`"),
    ],
)
def test_a_label_in_doubt_accepts_nothing(job, github, last, token, cause):
    github.label()
    github.label(**last)
    job.context["inputs.github-token"] = token
    commit, warning = job.find_label()
    assert commit == "" and warning.startswith("::warning") and cause in warning


@pytest.mark.outside
def test_actionlint_accepts_the_example_and_the_steps_of_the_action(repo):
    """actionlint reads only an action's inputs, so its steps are also linted as a workflow's."""
    assert shutil.which("actionlint") and shutil.which("shellcheck")
    repo.write("delta/action.yml", (ROOT / "action.yml").read_text())
    repo.write(".github/workflows/a.yml", EXAMPLE.read_text().replace("OWNER/delta@TAG", "./delta"))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    jobs = {"steps": {"runs-on": "ubuntu-latest", "steps": STEPS}}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs}
    repo.write(".github/workflows/b.yml", yaml.safe_dump(workflow))
    done = subprocess.run(["actionlint"], cwd=repo.path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
