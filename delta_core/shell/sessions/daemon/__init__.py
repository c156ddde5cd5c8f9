"""The sessions of `delta-sessions`, which a background process keeps alive between calls."""
