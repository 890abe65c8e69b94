"""Instructions and kernels as frozen values, and what each instruction reads and writes."""
