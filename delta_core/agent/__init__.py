"""The agents that Delta can hold to the rules."""
