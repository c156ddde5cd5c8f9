"""Delta relies on a few of Textual's private names. An upgrade that drops one must fail here."""

import ast
import inspect
from pathlib import Path

import pytest
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers import linux_driver
from textual.screen import Screen
from textual.widgets import Input, Static, TextArea

import delta_tui
from delta_tui.terminal.base_classes import TerminalApp
from delta_tui.terminal.escape import EscapeParser

PACKAGE = Path(delta_tui.__file__).parent


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [
        (TerminalApp, App, "_handle_exception"),
        (TerminalApp, App, "_fatal_error"),
        (EscapeParser, XTermParser, "feed"),
        (EscapeParser, XTermParser, "tick"),
    ],
)
def test_each_override_still_overrides_something(ours, theirs, name):
    expected = inspect.signature(getattr(theirs, name)).parameters
    assert list(inspect.signature(vars(ours)[name]).parameters) == list(expected)


def test_textual_still_does_what_delta_patches():
    assert "XTermParser(" in inspect.getsource(linux_driver.LinuxDriver)
    assert "self._fatal_error()" in inspect.getsource(App._handle_exception)
    assert "set_task_factory" in inspect.getsource(App)
    timer = inspect.getsource(Screen._update_timer.fget)
    assert "UPDATE_PERIOD, self._on_timer_update" in timer


def find_private_uses(source):
    """Yield each private Textual module that is imported, and private method used or overridden."""
    methods = {
        name
        for base in (App, Screen, Input, Static, TextArea)
        for name, _ in inspect.getmembers_static(base, inspect.isfunction)
        if name.startswith("_") and not name.startswith("__")
    }
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith("textual._"):
                yield module
            case (
                ast.Attribute(attr=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
            ) if name in methods:
                yield name


def test_only_the_terminal_package_uses_private_names():
    uses = {
        (path.relative_to(PACKAGE).as_posix(), name)
        for path in PACKAGE.rglob("*.py")
        if "textual" in (source := path.read_text(encoding="utf-8"))
        for name in find_private_uses(source)
    }
    assert uses == {
        ("terminal/base_classes.py", "_handle_exception"),
        ("terminal/base_classes.py", "_fatal_error"),
        ("terminal/base_classes.py", "_on_timer_update"),
        ("terminal/escape.py", "textual._xterm_parser"),
    }
