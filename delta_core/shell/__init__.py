"""Runs shell commands, reads command lines, and decides which calls are permitted."""
