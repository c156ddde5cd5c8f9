"""Any ACP agent as Delta's inner agent."""

from delta_core.agent.outside.agent import OutsideAgent

__all__ = ["OutsideAgent"]
