import pytest

from tests.app.driving import User, make_app


@pytest.fixture
def compare(snap_compare):
    """Plays a stand-in conversation in the app, and compares the screen with its snapshot."""

    def compare(conversation, size, act=None, theme=None):
        async def run_before(pilot):
            user = User(pilot)
            await user.until(lambda: conversation.played or not conversation.events)
            await user.sees("ask")
            await user.settles()
            conversation.frontend.flush()
            if act:
                await act(user)
            await user.settles()

        app = make_app(conversation)
        app.theme = theme or app.theme
        return snap_compare(app, terminal_size=size, run_before=run_before)

    return compare
