"""The data types that several packages share. Nothing here reads or writes anything."""
