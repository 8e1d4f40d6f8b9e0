pkg_check_modules(re2 REQUIRED re2)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

add_library(dogear_relay STATIC
  net/channel.cpp net/descriptors.cpp net/endpoint.cpp net/proxy_header.cpp net/socket.cpp net/splice.cpp net/stream.cpp net/tls.cpp
  local/access.cpp local/adoption.cpp local/cure.cpp local/deletion.cpp local/dispatch.cpp local/heartbeats.cpp
  local/listing.cpp local/lookup.cpp local/membership.cpp
  local/offset_commit.cpp local/offset_fetch.cpp local/owner.cpp local/topics.cpp local/transactions.cpp
  faults/intercept.cpp faults/rules.cpp faults/subjects.cpp
  peers/guest.cpp peers/link.cpp peers/router.cpp peers/tunnel.cpp
  api_table.cpp broker_watch.cpp brokers.cpp connection.cpp login.cpp relay.cpp rewrite.cpp security.cpp session.cpp upstream.cpp worker.cpp
  net/blocking_calls.cpp)
target_link_libraries(dogear_relay PUBLIC dogear_shards Boost::headers OpenSSL::SSL PRIVATE ${re2_LINK_LIBRARIES})
target_include_directories(dogear_relay SYSTEM PRIVATE ${re2_INCLUDE_DIRS})

