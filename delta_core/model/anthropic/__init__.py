"""The adapters for the Messages API: Anthropic's own, Bedrock, Vertex and Foundry."""
