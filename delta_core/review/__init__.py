"""Judging a plan or a change against the rules."""
