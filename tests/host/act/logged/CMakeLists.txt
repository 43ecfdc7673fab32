if(CREDENCE_IO)
  credence_add_tests(agent_logged credence::io)
endif()
