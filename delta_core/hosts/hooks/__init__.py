"""Holds an agent that Delta does not run, such as Claude Code, to the rules through its hooks.

Each hook is a new process, and the agent waits for it. It hands its event to `resident`, which has
everything loaded. Either that or the hook's own process answers through `entry`.
"""

MAX_PAYLOAD_BYTES = 32 * 2**20
CALLER_VARIABLE = "DELTA_HOOK_CALLER"
"""A hook sets this to the id of its parent process, which the resident process cannot see."""
