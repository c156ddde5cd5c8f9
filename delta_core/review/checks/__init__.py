"""Rules that a program can decide."""
