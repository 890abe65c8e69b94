"""Kernels that were rebuilt in many ways and timed as whole launches, to score the gate."""
