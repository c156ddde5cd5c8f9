"""The only code that calls the Messages API."""
