"""Numbers, as short as they can be read."""

BAR_WIDTH = 12


def draw_bar(share: float, width: int = BAR_WIDTH) -> str:
    """Draw a share from 0 to 1 as a bar. Any share above 0 fills at least one cell."""
    cells = round(share * width)
    if share:
        cells = max(cells, 1)
    return "█" * cells + "·" * (width - cells)


def format_tokens(count: int) -> str:
    """Format a count such as `950`, `12.4k` or `1.20M`."""
    if count < 1000:
        return str(count)
    return f"{count / 1000:.1f}k" if count < 999_950 else f"{count / 1_000_000:.2f}M"


def format_duration(milliseconds: int) -> str:
    """Format how long a call took, such as `42ms`, `1.4s` or `2m05s`."""
    if milliseconds < 1000:
        return f"{milliseconds}ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f}s"
    return format_elapsed(milliseconds / 1000)


def format_elapsed(seconds: float) -> str:
    """Format whole seconds, such as `45s` or `2m05s`."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def format_age(seconds: float) -> str:
    """Format an age in its largest unit, such as `3d ago`."""
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return "just now"
