"""The stages of a request. `pipeline` puts them in order."""
