add_library(dogear_replicated STATIC
  format.cpp
  image.cpp
  import.cpp
  journal_topic.cpp
  ledger.cpp
  partition.cpp
  replay.cpp
  replicated_log.cpp
  roster.cpp
  tuning.cpp)
target_link_libraries(dogear_replicated PUBLIC dogear_storage)
