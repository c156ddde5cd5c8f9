"""Turns text and events into styled lines. Nothing here is a widget."""
