"""A linked document goes as its outline and the parts that bear on the change, once."""

import pytest

from delta_core.review.evidence.context.documents import BUDGETS
from tests.support.replies import verdicts

FILLER = "Keep the layout tidy, and ask a maintainer if in doubt.\n" * 12
TOPICS = ["Colours", "Fonts", "Margins", "Icons", "Tables", "Forms", "Menus", "Badges"]
SECTIONS = "".join(f"## {topic} {n}\n\n{FILLER}\n" for n in range(5) for topic in TOPICS)
GUIDE = f"# Guide\n\n{SECTIONS}## Output\n\nA greeting is logged, and never printed.\n"
NOTES = "".join(f"## Release {n}\n\n{'Faster exports.' * 20}\n\n" for n in range(400))


@pytest.fixture
def link(reviews, api):
    """Commits rules and documents. The change prints a greeting."""
    api.always("work-review", verdicts())
    api.always("plan-review", verdicts())

    def link(files):
        for path, text in files.items():
            reviews.repo.write(path, text)
        reviews.repo.git("add", *files)
        reviews.repo.git("commit", "-qm", "Add rules", *files)

    return link


async def test_the_deciding_section_is_shown_though_it_comes_last(reviews, api, link):
    rules = "- Follow docs/guide.md.\n- See docs/releases.md for what shipped.\n"
    link({"AGENTS.md": rules, "docs/guide.md": GUIDE, "docs/releases.md": NOTES})
    await reviews.work()
    await reviews.plan()
    work, plan = (seen.last for seen in api.seen())
    assert "never printed." in work and "never printed." in plan
    assert "## Fonts 0 [lines 18-32 left out]" in work and "Faster exports" not in work
    assert len(plan) < len(work) < BUDGETS["work"]


async def test_a_short_document_goes_whole_though_it_shares_no_word(reviews, api, link):
    rules = "- Follow docs/short.md and docs/releases.md.\n"
    link({"AGENTS.md": rules, "docs/short.md": f"# Brief\n{FILLER}", "docs/releases.md": NOTES})
    await reviews.work()
    assert FILLER in api.seen()[0].last


async def test_the_section_that_a_link_names_is_shown(reviews, api, link):
    link({"AGENTS.md": "- Follow [this](docs/guide.md#icons-3).\n", "docs/guide.md": GUIDE})
    await reviews.work()
    assert f"## Icons 3\n\n{FILLER}" in api.seen()[0].last


async def test_a_guide_goes_once_for_all_its_links_and_copies(reviews, api, link):
    files = {"AGENTS.md": "- Follow docs/guide.md.\n", "web/AGENTS.md": "- Obey copy/guide.md.\n"}
    link(files | {"docs/guide.md": GUIDE, "copy/guide.md": GUIDE})
    reviews.repo.write("web/page.html", "<p>\n")
    await reviews.work()
    text = api.seen()[0].text
    assert text.count("never printed.") == 1 and "same text is in: copy/guide.md" in text
