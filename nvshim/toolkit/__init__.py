"""Finds the real tools, and makes toolkit folders of links."""
