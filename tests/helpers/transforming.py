"""Runs one transform on a module, on every function, whether or not it is a kernel."""

from dataclasses import replace

from nvshim.config.unit import CodeOptions


def fires(transform, module):
    remarks = replace(transform, applies_to=lambda _: True)(module, CodeOptions("sm_90"))
    return any(each.fired for each in remarks)
