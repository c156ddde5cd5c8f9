"""The scripts of action.yml, run in bash with the variables that GitHub's runner gives them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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
