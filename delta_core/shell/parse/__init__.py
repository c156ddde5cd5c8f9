"""Says what a bash command line does, without running it."""
