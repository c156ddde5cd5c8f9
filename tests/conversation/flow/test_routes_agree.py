"""`/review` and `delta review` give the same change the same verdict."""

import pytest

from delta_core.review.standalone.reviewing import review_existing
from delta_core.settings import Options


@pytest.mark.parametrize("denied", ["edit(app.py)", "read(app.py)"])
async def test_a_persons_edit_to_a_protected_file(api, repo, start, user, denied):
    repo.write("app.py", "GREETING = 'a private greeting'\n")
    in_the_app = (await (await start(deny=(denied,))).review()).review
    options = Options(work_dir=repo.path, deny=(denied,), fresh=True)
    from_a_script, _ = await review_existing(
        options, user.show, user.ask, staged=False, base=None, checks_only=False, waivers={}
    )
    assert in_the_app == from_a_script
    assert in_the_app.status == ("approved" if denied.startswith("edit") else "unreviewed")
    shown = "a private greeting" in api.seen("work-review")[0].text
    assert shown == denied.startswith("edit")
