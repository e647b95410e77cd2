"""The steps of a printed plan, which sccache caches and may run on other machines.

client    send ─────┐          ┌─► receive ─► host compiler ─► attach
worker              └► job ────┘
"""
