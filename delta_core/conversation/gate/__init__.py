"""What stands between an agent and the workspace."""
