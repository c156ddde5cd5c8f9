"""Drives the core for other programs: an agent's hooks, an editor, and `delta doctor`."""
