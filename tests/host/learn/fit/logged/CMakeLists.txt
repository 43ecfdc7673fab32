credence_add_tests(fit_logged credence::io)
target_sources(test_fit_logged PRIVATE ${PROJECT_SOURCE_DIR}/bench/uci/sets.cpp)
