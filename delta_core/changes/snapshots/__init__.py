"""Takes, reads and compares snapshots of the project's files."""
