"""File formats, as bytes and text. Nothing here starts a process."""
