add_executable(network-peer network_peer.cc)
target_link_libraries(network-peer PRIVATE base)
picket_configure(network-peer)

add_executable(picket-bench footprint.cc long_trail.cc main.cc stopwatch.cc)
target_link_libraries(picket-bench PRIVATE audit libbpf)
target_compile_definitions(picket-bench PRIVATE PICKET_PROGRAM="$<TARGET_FILE:picket>")
add_dependencies(picket-bench network-peer picket)
picket_configure(picket-bench)
