"""Runs the user's commands on a conversation. Nothing here imports a screen."""
