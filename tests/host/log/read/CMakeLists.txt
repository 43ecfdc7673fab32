if(TARGET credence::io)
  find_package(rapidcheck REQUIRED)
  credence_add_tests(io credence::io rapidcheck PkgConfig::credence_zip PkgConfig::credence_hdf5 PkgConfig::credence_matio
                     ZLIB::ZLIB)
  credence_add_folders(test_io tests/host/log/checks)  # which read their logs with the same helpers
endif()
