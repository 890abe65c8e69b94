"""Turns listings, binaries and source into kernels."""
