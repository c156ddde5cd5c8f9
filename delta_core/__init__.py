"""Delta's engine. The names that programs may rely on are listed in docs/reference/api.md."""

__version__ = "0.3.0"
