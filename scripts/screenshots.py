"""Plays the demo in the real app, and saves what it shows. Usage: screenshots.py [FOLDER]"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from textual.pilot import Pilot

from delta_core.settings import Options
from delta_tui.app import DeltaApp
from delta_tui.control.launcher import Launcher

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
        await self.pilot.resize_terminal(*size)
        await self.pilot.pause(0.5)
        # Some renderers drop the spaces at the start of a piece of text unless told not to.
        svg = self.app.export_screenshot(simplify=True)
        path = self.folder / f"{name}.svg"
        path.write_text(svg.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8")
        print(path)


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
