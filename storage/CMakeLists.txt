pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)

add_sources_library(storage . records local)
target_link_libraries(dogear_storage
  PUBLIC dogear_protocol absl::flat_hash_map absl::inlined_vector spdlog::spdlog Threads::Threads
  PRIVATE PkgConfig::ISAL)

add_sources_library(replicated replicated)
target_link_libraries(dogear_replicated PUBLIC dogear_base dogear_storage)
