pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)

add_library(dogear_storage STATIC
  change.cpp
  compactor.cpp
  envelope.cpp
  folder.cpp
  inspect.cpp
  journal.cpp
  journal_file.cpp
  live_records.cpp
  local_log.cpp
  log.cpp
  manifest.cpp
  operator_records.cpp
  posix_file_system.cpp
  recovery.cpp
  repair.cpp
  segment.cpp
  store.cpp)
target_link_libraries(dogear_storage
  PUBLIC dogear_protocol absl::flat_hash_map absl::inlined_vector spdlog::spdlog Threads::Threads
  PRIVATE PkgConfig::ISAL)

add_subdirectory(replicated)
