# `ctest` fails when a kernel of the library gets slower; the target `kernel-baseline` accepts that.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
project(kernels LANGUAGES CUDA)

add_library(kernels STATIC kernels.cu)
target_compile_options(kernels PRIVATE -lineinfo)

find_program(SASSPERF sassperf REQUIRED)
set(CHECK ${SASSPERF} check $<TARGET_FILE:kernels> --baseline ${PROJECT_SOURCE_DIR}/baseline.json --warps 8)

enable_testing()
add_test(NAME kernel-speed COMMAND ${CHECK} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(kernel-baseline COMMAND ${CHECK} --update WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_dependencies(kernel-baseline kernels)
