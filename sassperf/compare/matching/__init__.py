"""Finds the counterpart of each kernel, launch and loop in another build."""
