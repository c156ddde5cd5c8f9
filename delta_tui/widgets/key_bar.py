"""The keys that work right now. One widget, where Textual's footer mounts one for each key."""

from textual.content import Content
from textual.widget import Widget

from delta_tui.render.lines import KEY, MUTED, assemble

_PLACES = {"escape": 0, "ctrl+q": 2}


class KeyBar(Widget):
    """The bottom line of every screen."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        active = sorted(
            self.screen.active_bindings.values(),
            key=lambda active: _PLACES.get(active.binding.key, 1),
        )
        keys = []
        for _, binding, enabled, _ in active:
            if binding.show and enabled:
                key = self.app.get_key_display(binding)
                keys.append(assemble((key, KEY), (f" {binding.description}", MUTED)))
        # Drop keys until the rest fit, but keep the last one, which says how to quit.
        while len(keys) > 1 and sum(key.cell_length + 2 for key in keys) - 2 > self.size.width:
            del keys[-2]
        return Content("  ").join(keys)
