"""Settings, the records that the layers share, and the cache."""
