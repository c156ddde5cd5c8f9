"""The baseline for the app's start: the least Textual that takes typing."""

from textual.app import App, ComposeResult
from textual.widgets import Input


class BareApp(App[None]):
    """An app with one text box and nothing else."""

    def compose(self) -> ComposeResult:
        yield Input(placeholder="Ask a question")


if __name__ == "__main__":
    BareApp().run()
