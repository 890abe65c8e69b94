"""Compares two builds, or a build with a stored baseline. docs/ci.md."""
