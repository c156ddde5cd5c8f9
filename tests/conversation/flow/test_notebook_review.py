"""An edit to a notebook reaches the reviewer as source, without its plots."""

from tests.support.routes import notebook
from tests.support.user import DONE, call


async def test_the_reviewer_gets_cells_and_no_plots(api, send, repo):
    repo.write("a.ipynb", notebook("total = old_sum(x)"))
    repo.write("b.ipynb", notebook("old_sum(1)", indent=None))
    repo.commit()
    api.on("execute", call("edit_file", path="a.ipynb", old="old_sum", new="new_sum"), DONE)
    assert (await send()).status == "approved"
    prompt = api.seen("work-review")[0].text
    assert "total = new_sum(x)" in prompt
    assert "[output image/png: 40,000 characters]" in prompt
    assert "A" * 50 not in prompt
