"""Runs the app headless, and reads its screen."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from textual import events
from textual.keys import _character_to_key

from delta_core.settings import Options
from delta_tui.app import DeltaApp, WatchApp
from delta_tui.control.launcher import Launcher

NARROW, WIDE = (80, 24), (200, 50)
_KEYS = {"\r": "enter", "\n": "ctrl+j", "\t": "tab", "\x1b": "escape", " ": "space"}


def launcher(repo, request="", **options):
    return Launcher(partial(Options, work_dir=repo.path, **options), request)


def make_app(launcher):
    app = DeltaApp(launcher)
    app.animation_level = "none"  # no spinner and no clock
    return app


@asynccontextmanager
async def running(launcher, size=NARROW):
    async with make_app(launcher).run_test(size=size) as pilot:
        user = User(pilot)
        await user.until(lambda: user.main.controller.current or user.main.questions.hint)
        yield user


@asynccontextmanager
async def watching(repo):
    app = WatchApp(repo.path)
    app.animation_level = "none"
    async with app.run_test(size=(120, 40)) as pilot:
        yield User(pilot)


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main
        self.press = pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        """The deadline only turns a hang into a failure that shows the screen."""
        try:
            async with asyncio.timeout(60):
                while not condition():
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise AssertionError(f"Gave up waiting. The screen:\n{self.screen}") from None

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def settles(self):
        await self.pilot.pause()
        await self.pilot.pause()

    async def is_idle(self):
        await self.until(lambda: not self.main.controller.activity)
        await self.settles()

    async def is_asked(self):
        """Until a request is on screen, and keys count."""
        prompt = self.main.prompt

        def armed():
            keys = prompt.hotkeys
            return keys and not keys.picked.done() and keys.shown_at <= now()

        await self.until(armed)

    def keys(self, text, *, at=None, gap=0.0):
        """Key presses at times that the test chooses, so that load cannot matter."""
        at = now() if at is None else at
        for number, character in enumerate(text):
            key = events.Key(_KEYS.get(character) or _character_to_key(character), character)
            key.time = at + number * gap
            self.app.post_message(key)

    async def enters(self, text):
        self.keys(f"{text}\r")
        await self.settles()
        await self.until(lambda: not self.main.prompt.draft)
        await self.settles()

    async def answers(self, key):
        await self.is_asked()
        picked = self.main.prompt.hotkeys.picked
        self.keys(key * 2)  # the second press confirms, which saves waiting out the hold
        await self.until(picked.done)


def now():
    return events.Blur().time
