"""Git snapshots, change sets and undo."""
