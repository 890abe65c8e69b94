"""What a comparison keeps of a kernel: the figures of one run from entry to exit, and its code."""
