"""Runs requests under random API faults, interrupts and kills, and checks what they leave.

The tests run a few requests, and `python -m benchmarks.faults` runs hundreds. The method is in
benchmarks/README.md.
"""
