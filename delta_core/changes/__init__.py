"""Works out who changed what, and undoes the agent's part."""
