"""Rewrites that results depend on, or that later steps need. None can be switched off."""
