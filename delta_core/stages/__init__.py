"""The stages of the flow. `delta_core.pipeline` puts them in order."""
