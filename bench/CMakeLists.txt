add_executable(network-peer network_peer.cc)
target_link_libraries(network-peer PRIVATE base)
picket_configure(network-peer)

add_executable(flood flood.cc)

add_executable(picket-bench containers.cc created.cc enforcement.cc footprint.cc jobs.cc long_trail.cc
  main.cc stopwatch.cc)
target_link_libraries(picket-bench PRIVATE agent)
target_compile_definitions(picket-bench PRIVATE PICKET_PROGRAM="$<TARGET_FILE:picket>")
add_dependencies(picket-bench flood network-peer picket picket-hook)
picket_configure(picket-bench)
