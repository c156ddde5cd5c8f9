"""Finding and parsing guideline files."""
