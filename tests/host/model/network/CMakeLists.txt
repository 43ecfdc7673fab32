credence_add_tests(model)
