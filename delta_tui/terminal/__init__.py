"""The terminal and the desktop, and every use of Textual's private API."""
