"""What Delta does outside any conversation: reviewing a change, and drafting checks."""
