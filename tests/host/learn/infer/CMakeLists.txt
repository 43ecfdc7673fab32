credence_add_tests(infer)
target_sources(test_infer PRIVATE ${PROJECT_SOURCE_DIR}/bench/posteriordb/posteriors.cpp)
