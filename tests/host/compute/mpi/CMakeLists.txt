if(NOT TARGET credence_mpi)
  return()
endif()

add_executable(test_mpi mpi_test.cpp)
credence_configure(test_mpi)
target_compile_options(test_mpi PRIVATE -O0)
target_link_libraries(test_mpi PRIVATE credence_mpi test_support)
set_target_properties(test_mpi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Ranks share this machine, through shared memory and loopback alone, and may outnumber its cores.
# Open MPI keeps memory until the process ends, which a leak check would report.
set(environment ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1
                OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
                OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_hwloc_base_binding_policy=none)

function(add_mpi_test name ranks)
  add_test(NAME mpi.${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RESOURCE_LOCK mpi)
endfunction()

foreach(ranks 1 2 4)
  add_mpi_test(ranks_${ranks} ${ranks} $<TARGET_FILE:test_mpi> --gtest_brief=1)
endforeach()
add_mpi_test(error_ends_all 2 $<TARGET_FILE:test_mpi> --fail-on-last-rank)
set_tests_properties(mpi.error_ends_all PROPERTIES PASS_REGULAR_EXPRESSION "error on rank 1: the disk is full"
                                                   FAIL_REGULAR_EXPRESSION "went on")

if(TARGET credence_cli)
  add_test(NAME mpi.command_line COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/command_line.sh ${MPIEXEC_EXECUTABLE}
                                         $<TARGET_FILE:credence_cli>)
  set_tests_properties(mpi.command_line PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RESOURCE_LOCK mpi)
endif()
