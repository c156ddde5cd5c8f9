"""`delta audit`: judges past commits against today's rules."""
