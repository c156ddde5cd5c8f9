"""Any ACP agent as Delta's inner agent."""

from delta_core.agents.outside.agent import OutsideAgent

__all__ = ["OutsideAgent"]
