# The libraries that `sassperf record` puts into a program. They need no CUDA toolkit to build.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()
find_package(Threads REQUIRED)

function(add_recorder name source)
    add_library(${name} MODULE ${source})
    target_compile_options(${name} PRIVATE -Wall -Wextra -O1 $<$<BOOL:${SASSPERF_STRICT}>:-Werror>)
    target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    # CUPTI and the program may call them until the process is gone, so they must never be unloaded.
    target_link_options(${name} PRIVATE -Wl,-z,nodelete ${ARGN})
    install(TARGETS ${name} LIBRARY DESTINATION sassperf/record)
endfunction()

add_recorder(sassperf_record injection/injection.cpp)

# Preloaded, these go by the names of NVIDIA's libraries, which are then not looked for.
add_recorder(sassperf_stand_in stand_in/stand_in.cpp -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic)
set_target_properties(sassperf_record sassperf_stand_in PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
foreach(major 12 13)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/cudart${major}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "libcudart.so.${major} { global: cuda*; };\n")
    add_recorder(sassperf_cudart${major} stand_in/version.cpp -Wl,-soname,libcudart.so.${major} -Wl,--version-script=${script})
    target_compile_definitions(sassperf_cudart${major} PRIVATE SASSPERF_RUNTIME_VERSION=${major}000)
endforeach()
