option(DOGEAR_SYSTEM_RDKAFKA "Use the system's librdkafka, which must have scripts/lib/librdkafka.patch" OFF)
add_library(dogear_rdkafka INTERFACE)
if(DOGEAR_SYSTEM_RDKAFKA)
  pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.16.0)
  target_link_libraries(dogear_rdkafka INTERFACE PkgConfig::rdkafka)
else()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scripts/lib/librdkafka.patch
                                                                 ${PROJECT_SOURCE_DIR}/scripts/build-librdkafka)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/build-librdkafka OUTPUT_VARIABLE rdkafka_prefix
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(OpenSSL REQUIRED)
  find_package(ZLIB REQUIRED)
  pkg_check_modules(rdkafka_needs REQUIRED IMPORTED_TARGET libsasl2 libzstd libcurl)
  target_include_directories(dogear_rdkafka SYSTEM INTERFACE ${rdkafka_prefix}/include)
  target_link_libraries(dogear_rdkafka INTERFACE ${rdkafka_prefix}/lib/librdkafka.a OpenSSL::SSL ZLIB::ZLIB
                        PkgConfig::rdkafka_needs Threads::Threads ${CMAKE_DL_LIBS})
endif()

add_sources_library(cluster .)
target_link_libraries(dogear_cluster PUBLIC dogear_protocol)

add_sources_library(cluster_client rdkafka)
target_link_libraries(dogear_cluster_client PUBLIC dogear_cluster absl::flat_hash_map
                      PRIVATE absl::strings dogear_rdkafka spdlog::spdlog)

add_sources_library(journal_topic journal)
target_link_libraries(dogear_journal_topic PUBLIC dogear_cluster_client dogear_replicated PRIVATE dogear_rdkafka)
