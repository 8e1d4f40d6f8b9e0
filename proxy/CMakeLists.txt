# Each library links only those above it, so dependencies point one way.
add_subdirectory(cluster)
add_subdirectory(groups)
add_subdirectory(shards)
add_subdirectory(relay)
add_subdirectory(admin)
add_subdirectory(cli)
