"""Collects and writes out what a reviewer is shown about a plan or a change."""
