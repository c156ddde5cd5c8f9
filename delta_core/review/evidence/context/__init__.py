"""Finds what a reviewer needs beside the diff: surrounding code, mentions and companion files."""
