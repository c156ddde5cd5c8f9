"""The box where the user types, with its completions and history."""
