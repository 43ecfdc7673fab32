credence_add_tests(file)
target_link_options(test_file PRIVATE LINKER:--wrap=flock)
