credence_add_tests(flow)
