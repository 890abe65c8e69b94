# `ctest` fails when the launches of `benchmark` get slower; the target `kernel-baseline` accepts that.
# Neither needs a GPU.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
# `sassperf record --no-gpu` takes the place of the shared runtime, and cannot take that of the static one.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
project(kernels LANGUAGES CUDA)

add_executable(benchmark kernels.cu benchmark.cu)
target_compile_options(benchmark PRIVATE -lineinfo)

find_program(SASSPERF sassperf REQUIRED)
set(RECORDING ${PROJECT_BINARY_DIR}/recording)
set(RECORD ${SASSPERF} record --no-gpu --gpu a100 --force --output ${RECORDING} -- $<TARGET_FILE:benchmark>)
set(CHECK ${SASSPERF} check ${RECORDING}/launches.json --baseline ${PROJECT_SOURCE_DIR}/baseline.json)

enable_testing()
add_test(NAME kernel-launches COMMAND ${RECORD})
add_test(NAME kernel-speed COMMAND ${CHECK} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(kernel-launches PROPERTIES FIXTURES_SETUP recording)
set_tests_properties(kernel-speed PROPERTIES FIXTURES_REQUIRED recording)

add_custom_target(kernel-baseline COMMAND ${RECORD} COMMAND ${CHECK} --update WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
