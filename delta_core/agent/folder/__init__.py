"""Agents that a folder with `agent.yaml` defines, in Delta Engine's format."""

from delta_core.agent.folder.loading import AgentFolder, load_folder

__all__ = ["AgentFolder", "load_folder"]
