"""Small tools that know nothing else of Delta: text, globs, files and secrets."""
