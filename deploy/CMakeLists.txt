# What `cmake --install` puts in place, and the Debian package. Both need only the dogear target to be built.
set(documents share/doc/dogear)
install(TARGETS dogear DESTINATION bin)
install(FILES alerts.yml dogear.toml DESTINATION share/dogear)
install(FILES ../README.md ../CONTRIBUTING.md ../LICENSE debian/copyright debian/librdkafka-licenses.txt
        DESTINATION ${documents})
install(DIRECTORY ../docs DESTINATION ${documents})
install(FILES alerts.yml dogear.toml grafana.json DESTINATION ${documents}/deploy)  # where the manual's links lead
install(FILES haproxy.cfg DESTINATION ${documents}/deploy OPTIONAL)
install(CODE "set(dogear \"$<TARGET_FILE:dogear>\")\nset(made \"${CMAKE_CURRENT_BINARY_DIR}/made\")")
install(SCRIPT install_generated.cmake)

# Only dpkg may write to /etc, since it keeps an operator's changes.
install(FILES dogear.toml DESTINATION /etc/dogear COMPONENT conffile EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} dogear ALL / ${PROJECT_BINARY_DIR} dogear conffile /)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The dogear maintainers")  # scripts/package takes another from DEBEMAIL
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Kafka proxy that keeps consumer groups and their offsets")
set(CPACK_PACKAGE_DESCRIPTION "dogear goes in front of a Kafka cluster. It answers the group and offset
requests itself, from its own log, and relays all others. Clients change
nothing but the bootstrap address.

It adds deploys without a rebalance, lag and its cause, a history of offsets
with undo, and faults on demand for testing consumers.

This package has the server, its command line and web page, a systemd unit,
Prometheus alert rules and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, passwd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libsasl2-modules-gssapi-mit)  # PLAIN, SCRAM and OAUTHBEARER are built in
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
