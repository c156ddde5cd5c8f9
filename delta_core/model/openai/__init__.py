"""The adapter for the Chat Completions API: OpenAI, Gemini, gateways and local servers."""
