# The command line. Its commands are a library, which the Python package runs too where a model needs its simulator.
if(NOT CREDENCE_IO)
  message(FATAL_ERROR "The command line reads files: turn CREDENCE_IO on, or CREDENCE_CLI off")
endif()
find_package(CLI11 2.1 REQUIRED)

add_library(credence_commands STATIC)
credence_configure(credence_commands)
credence_add_folders(credence_commands host/cli)
# The work is in the library; optimising CLI11 and the JSON writer further would only lengthen the build.
target_compile_options(credence_commands PRIVATE -O1)
target_link_libraries(credence_commands PUBLIC credence::io credence::credence PRIVATE CLI11::CLI11)
if(TARGET credence_mpi)
  target_link_libraries(credence_commands PRIVATE credence::mpi)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/host/cli/ranks.cpp PROPERTIES COMPILE_DEFINITIONS CREDENCE_HAS_MPI
                                                                                SKIP_UNITY_BUILD_INCLUSION ON)
endif()

add_executable(credence_cli ${PROJECT_SOURCE_DIR}/host/cli/program/main.cpp)
credence_configure(credence_cli)
set_target_properties(credence_cli PROPERTIES OUTPUT_NAME credence)
target_link_libraries(credence_cli PRIVATE credence_commands)
