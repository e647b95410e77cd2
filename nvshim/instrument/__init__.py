"""Users' passes and hooks, their public API, and the built-in tools."""
