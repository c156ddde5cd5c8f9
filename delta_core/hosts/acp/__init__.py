"""The ACP server: one more front end, with a conversation for each of the client's sessions."""
