"""Runs the user's own Codex program as a model."""
