credence_add_tests(data)
