"""Runs the user's own Codex or Copilot program as a model."""
