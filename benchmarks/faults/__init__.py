"""Requests under random API faults, interrupts and kills. See docs/reliability.md."""
