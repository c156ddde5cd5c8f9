"""Delta's own two themes. Textual's built-in ones work too."""

from textual.theme import Theme

DARK = Theme(
    name="delta-dark",
    primary="#7fb0ff",
    secondary="#6fd3d0",
    accent="#c49bff",
    success="#7ddb9a",
    warning="#f0c674",
    error="#ff8585",
    foreground="#dde2ee",
    background="#12141a",
    surface="#1b1e27",
    panel="#272c3a",
)
LIGHT = Theme(
    name="delta-light",
    primary="#1f5fcf",
    secondary="#08757a",
    accent="#7a3fc9",
    success="#17753a",
    warning="#946000",
    error="#c22b36",
    foreground="#1b2030",
    background="#fcfcfd",
    surface="#f0f2f6",
    panel="#e2e6ee",
    dark=False,
)
