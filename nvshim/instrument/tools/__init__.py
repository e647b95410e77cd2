"""The built-in passes. They use nothing but the public API, and may be copied as examples."""
