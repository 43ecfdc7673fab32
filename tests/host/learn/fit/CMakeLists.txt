credence_add_tests(fit test_allocations)
if(CREDENCE_IO)
  add_subdirectory(logged)
endif()
