"""`delta adopt`: proposes a team's settings from its rules and its history."""
