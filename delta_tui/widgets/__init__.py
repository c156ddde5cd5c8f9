"""The parts of the app, one widget a file."""
