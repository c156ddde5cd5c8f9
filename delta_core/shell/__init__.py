"""Persistent shell sessions."""
