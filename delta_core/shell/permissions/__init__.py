"""Which actions run, ask or are refused."""
