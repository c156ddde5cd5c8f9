"""Saves pictures of the real app, in the demo and beside hooks. Usage: screenshots.py [FOLDER]"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from textual.pilot import Pilot

from delta_core.settings import Options
from delta_tui.app import DeltaApp, WatchApp
from delta_tui.control.launcher import Launcher
from tests.support import hooked_story
from tests.support.api import FakeApi
from tests.support.user import readiness

WIDE, NARROW = (170, 46), (80, 24)


class ScreenshotTaker:
    """Answers the demo's requests, and saves a picture at each moment worth showing."""

    def __init__(self, app: DeltaApp, pilot: Pilot[None], folder: Path) -> None:
        self.app, self.main, self.pilot, self.folder = app, app.main, pilot, folder

    async def play(self) -> None:
        await self.until(lambda: self.main.questions.hint)
        await self.save("permission")
        await self.save("permission-80x24", NARROW)
        await self.allow_until(lambda: self.main.state.work_report and self.main.questions.hint)
        await self.save("rejected")
        await self.view("diff", (120, 34))
        await self.allow_until(lambda: self.main.state.reviews[-1].report.status == "deferred")
        await self.save("owed")
        await self.allow_until(lambda: not self.main.controller.activity)
        report = self.main.state.work_report
        if not (report and report.status == "approved"):
            sys.exit("The demo did not end in an approval.")
        await self.save("approved")
        await self.save("approved-80x24", NARROW)
        await self.pilot.press("tab", "tab", "tab")
        await self.save("panes-80x24", NARROW)
        self.main.action_leave_pane()
        await self.view("rules", (120, 34))
        self.app.theme = "delta-light"
        await self.save("light")

    async def allow_until(self, done: Callable[[], object]) -> None:
        while not done():
            if self.main.questions.hint:
                await self.pilot.press("y")
            await self.pilot.pause(0.5)
            self.main.prompt.set_draft("")

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.pilot.pause(0.05)

    async def view(self, name: str, size: tuple[int, int]) -> None:
        self.main.commands.run(name)
        await self.until(lambda: self.app.screen is not self.main)
        await self.save(name, size)
        await self.pilot.press("escape")

    async def save(self, name: str, size: tuple[int, int] = WIDE) -> None:
        await save_picture(self.pilot, self.folder / f"{name}.svg", size)


async def save_picture(pilot: Pilot[None], path: Path, size: tuple[int, int]) -> None:
    await pilot.resize_terminal(*size)
    await pilot.pause(0.5)
    # Some renderers drop the spaces at the start of a piece of text unless told not to.
    svg = pilot.app.export_screenshot(simplify=True)
    await asyncio.to_thread(
        path.write_text, svg.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8"
    )
    print(path)


def play_hooked_sessions(shop: Path) -> None:
    """Sends two agents' events to the real hooks, with the tests' loopback API as the reviewer."""
    with FakeApi() as api:
        api.always("work-review", hooked_story.judge)
        api.always("readiness", readiness("ready"))
        ours = {name: os.environ[name] for name in ("PATH", "DELTA_HOME")}
        with patch.dict(os.environ, ours | api.environment, clear=True):
            repo = hooked_story.make_shop(shop)
            hooked_story.answer_a_question(repo)
            if hooked_story.make_first_try(repo).stop().get("decision") != "block":
                sys.exit("The hooks did not send the first try back.")


async def watch(shop: Path, folder: Path) -> None:
    app = WatchApp(shop)
    app.theme = "delta-dark"
    async with asyncio.timeout(60), app.run_test(size=NARROW) as pilot:
        while not app.main.state.work_report:
            await pilot.pause(0.05)
        await save_picture(pilot, folder / "watch-80x24.svg", NARROW)


async def main(folder: Path) -> None:
    app = DeltaApp(Launcher(Options, demo=True))
    async with asyncio.timeout(300), app.run_test(size=WIDE) as pilot:
        await ScreenshotTaker(app, pilot, folder).play()


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "screenshots"
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["DELTA_HOME"] = home
        os.environ.pop("NO_COLOR", None)
        asyncio.run(main(target))
        play_hooked_sessions(Path(home, "shop"))
        asyncio.run(watch(Path(home, "shop"), target))
