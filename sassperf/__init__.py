"""Static performance analysis of NVIDIA GPU kernels."""
