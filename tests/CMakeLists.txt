find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_support STATIC)
credence_configure(test_support)
credence_add_folders(test_support tests/support)
target_compile_definitions(test_support PRIVATE CREDENCE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC credence GTest::gmock GTest::gtest_main)

# One program, test_NAME, from the .cpp files of the calling folder, linked with the targets that follow.
# A test whose name ends in _Long has the label `long`: it repeats the kernels for statistics, and sanitizers leave it out.
function(credence_add_tests name)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  add_executable(test_${name})
  credence_configure(test_${name})
  credence_add_folders(test_${name} ${folder})
  # The work is in the library; optimising the tests themselves would only lengthen the build.
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${ARGN} test_support)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(discovery test_${name} TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  gtest_discover_tests(${discovery} TEST_FILTER -*_Long*)
  gtest_discover_tests(${discovery} TEST_FILTER *_Long* PROPERTIES LABELS long)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt host/*/CMakeLists.txt host/*/*/CMakeLists.txt kernels/*/CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_test(NAME rooms.IncludeOnlyWhatTheyMay COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/rooms.cmake)
