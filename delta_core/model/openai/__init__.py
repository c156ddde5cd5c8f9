"""The adapter for OpenAI's two APIs, which Azure, Gemini, gateways and local servers copy."""
