"""A budget that a model would spend from unseen is refused before the first request."""

import pytest

from delta_tui.cli.main import main
from tests.support.replies import verdicts


@pytest.fixture
def unpriced(api, repo):
    api.models.add("local")
    api.always("work-review", verdicts())
    repo.write(".delta.yaml", "models: {reviewer: local}")
    repo.write("a.py", "a = 1\n")
    repo.commit("Add a")
    repo.write("b.py", "b = 1\n")


@pytest.mark.parametrize("command", ["review", "run -m Hello", "rules suggest", "audit -y", "eval"])
def test_a_model_with_no_price_is_refused(unpriced, api, repo, capsys, command):
    assert main([*command.split(), "-w", str(repo.path), "--max-cost", "1"]) == 2
    assert "local has no known price" in capsys.readouterr().err
    assert api.seen() == []


def test_a_price_of_nothing_is_a_price(unpriced, repo):
    repo.write(".delta.yaml", "models: {reviewer: local}\nprices: {local: {input: 0, output: 0}}")
    repo.commit("Price it")
    repo.write("c.py", "c = 1\n")
    assert main(["review", "-w", str(repo.path), "--max-cost", "1", "--trust"]) == 0
