"""Stores a conversation as a list of entries, and rebuilds its state from them."""
