// Stands in for the CUDA runtime in `sassperf record --no-gpu`, as NVIDIA's public headers declare it.
// It hands out host memory, answers as the chosen GPU, and runs no kernel.
#include "device_calls.h"
#include "driver_calls.h"
#include "graph_calls.h"
#include "launch_calls.h"
#include "memory_calls.h"
#include "other_calls.h"
