"""Agent Skills and custom commands: instructions in Markdown that are loaded on request."""
