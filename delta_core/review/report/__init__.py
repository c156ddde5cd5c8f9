"""Computes a report from the verdicts, and writes it in each output format."""
