"""Haiku. Its layers name their own scopes, and its parameters are plain dicts."""

from jaxinspect._capture.frameworks.framework import Framework


class Haiku(Framework):
    name, package = "haiku", "haiku"
    remat = "hk.remat"
