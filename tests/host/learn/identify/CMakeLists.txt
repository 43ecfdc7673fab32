credence_add_tests(identify test_allocations)
target_sources(test_identify PRIVATE ${PROJECT_SOURCE_DIR}/bench/identify/zoo.cpp)
