"""Marks the agent programs that Delta starts, so that what they run in turn can tell."""

INNER_AGENT_VARIABLE = "DELTA_INNER_AGENT"
"""Set to 1 for each such program. Its work is already under review, or it is the reviewer."""
