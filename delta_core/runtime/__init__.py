"""What an open conversation works with: the rules in force, the model and the pending change."""
