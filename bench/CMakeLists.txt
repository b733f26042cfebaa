set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(ratios ratios.cpp odeint_rk4.cpp)
target_link_libraries(ratios PRIVATE plume plume_options Boost::headers)
target_compile_definitions(ratios PRIVATE PLUME_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  PLUME_COMMAND="$<TARGET_FILE:plume_command>")
add_executable(pce_fit pce_fit.cpp)
target_link_libraries(pce_fit PRIVATE plume plume_options)
add_dependencies(ratios plume_program pce_fit)

find_library(CVODE_LIBRARY sundials_cvode)
if(CVODE_LIBRARY)
  add_executable(cvode cvode.cpp)
  target_link_libraries(cvode PRIVATE plume_options TBB::tbb ${CVODE_LIBRARY})
  add_dependencies(ratios cvode)
endif()

# The peer gets its best settings on the machine that builds it.
set(peer_options -O3 -march=native -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND peer_options -mprefer-vector-width=512)
endif()
set_source_files_properties(odeint_rk4.cpp PROPERTIES COMPILE_OPTIONS "${peer_options}")
