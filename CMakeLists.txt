cmake_minimum_required(VERSION 3.20)
project(sassperf LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  # The leading space keeps CMake from wrapping the line.
  message(FATAL_ERROR " sassperf needs a C++20 compiler to build: install g++ or clang++, or use a wheel.")
endif()
enable_language(CXX)

option(SASSPERF_STRICT "Treat warnings as errors" OFF)
option(SASSPERF_SANITIZE "Build the core with ASan and UBSan" OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS sassperf/core/*.cpp)
if(SASSPERF_SANITIZE)
  set(symbols NOSTRIP)
endif()
nanobind_add_module(_native ${symbols} NOMINSIZE NB_SUPPRESS_WARNINGS ${core_sources})
if(NOT MSVC)
  # Without contraction, every platform rounds alike and gives the same estimate.
  target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
  file(GLOB binding_sources sassperf/core/binding/*.cpp)
  set_source_files_properties(${binding_sources} PROPERTIES COMPILE_OPTIONS -O1)
endif()
if(SASSPERF_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_native PRIVATE ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(_native PRIVATE ${sanitizers})
endif()

install(TARGETS _native LIBRARY DESTINATION sassperf/core)
install(DIRECTORY grammars arch_tables DESTINATION sassperf)
# The recorder needs no more, and in C++20 GCC 12 warns wrongly of its strings.
set(CMAKE_CXX_STANDARD 17)
add_subdirectory(sassperf/record)

if(SASSPERF_STRICT)
  target_compile_options(_native PRIVATE -Werror)
endif()
