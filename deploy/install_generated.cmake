# Runs during an install, when the prefix is known and the binary can describe itself.
file(MAKE_DIRECTORY "${made}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/dogear.service.in" "${made}/dogear.service" @ONLY)
execute_process(COMMAND "${dogear}" manual COMMAND gzip -9n OUTPUT_FILE "${made}/dogear.1.gz" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${dogear}" completion OUTPUT_FILE "${made}/dogear" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${dogear}" completion zsh OUTPUT_FILE "${made}/_dogear" COMMAND_ERROR_IS_FATAL ANY)

file(INSTALL "${made}/dogear.service" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")
file(INSTALL "${made}/dogear.1.gz" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/man/man1")
file(INSTALL "${made}/dogear" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/bash-completion/completions")
file(INSTALL "${made}/_dogear" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/vendor-completions")
