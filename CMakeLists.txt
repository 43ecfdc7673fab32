cmake_minimum_required(VERSION 3.22...3.25)
include(cmake/version.cmake)
project(credence VERSION ${version} DESCRIPTION "Bayesian model uncertainty for control, robotics and RL" LANGUAGES CXX)

set(CREDENCE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for where there is a toolkit")
set(CREDENCE_MPI AUTO CACHE STRING "Build credence::mpi: ON, OFF, or AUTO for where there is an MPI")
set(CREDENCE_ONNX AUTO CACHE STRING "Export to ONNX: ON, OFF, or AUTO for where its library is")
option(CREDENCE_IO "Build credence::io, which reads logs and exports models" ON)
option(CREDENCE_CLI "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_PYTHON "Build the Python module" OFF)
option(CREDENCE_WERROR "Treat warnings as errors" OFF)
option(CREDENCE_UNITY "Compile each folder as one file, which is faster from cold" ON)
set(CREDENCE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)  # Boost's own package, which it has had since 1.70
endif()
find_package(Boost 1.70 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(credence STATIC)
add_library(credence::credence ALIAS credence)
credence_configure(credence)
target_include_directories(credence PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(credence PUBLIC cxx_std_20)
target_link_libraries(credence PRIVATE Threads::Threads hwy::hwy ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_options(credence PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>)  # the pragmas alone, without a runtime
# Clang warns of each such loop that it leaves alone, as it must under a sanitizer.
target_compile_options(credence PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed>)
credence_add_folders(credence kernels/common kernels/reference
                     host/base/algebra host/base/console host/base/file
                     host/compute
                     host/log
                     host/model host/model/network host/model/flow host/model/draws host/model/state_space
                     host/model/equations host/model/simulator
                     host/learn/checkpoint host/learn/estimator host/learn/optimizer
                     host/learn/fit host/learn/identify host/learn/calibrate host/learn/infer
                     host/use/score host/use/report
                     host/act host/act/policy)

include(cmake/control.cmake)
include(cmake/cpu.cmake)
include(cmake/cuda.cmake)
include(cmake/mpi.cmake)
# Ninja compiles in this order. The command line's file is long, and would leave the other cores idle at the end.
if(CREDENCE_CLI OR CREDENCE_PYTHON)
  include(cmake/cli.cmake)
endif()
if(CREDENCE_IO)
  include(cmake/io.cmake)
endif()
if(CREDENCE_PYTHON)
  add_subdirectory(python)
endif()
if(CREDENCE_PYTHON OR CREDENCE_TESTS)
  add_subdirectory(python/stub)
endif()
if(CREDENCE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(CREDENCE_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(CREDENCE_EXAMPLES)
  add_subdirectory(examples)
endif()
include(cmake/install.cmake)
