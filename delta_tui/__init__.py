"""Delta's terminal front ends: the app and the command line."""
