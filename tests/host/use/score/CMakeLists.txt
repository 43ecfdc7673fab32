credence_add_tests(score)
