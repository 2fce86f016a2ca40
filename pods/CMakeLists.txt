picket_library(pods
  SOURCES api_server.cc bundle.cc cluster.cc companion.cc container.cc container_warden.cc discovery.cc guard.cc
          gvisor_gate.cc pod_gateway.cc pod_trace.cc policy_folder.cc residents.cc selection.cc
  USES sandbox-launcher)

# Static, since it runs on the node itself, whatever its distribution, and at every container's start.
add_executable(picket-hook hook/main.cc hook/runtime.cc bundle.cc selection.cc ../policy/selector.cc
  ../agent/control_socket.cc ../audit/state_folder.cc)
# Without what `base` links, since the parts that need that are never reached.
target_link_libraries(picket-hook PRIVATE $<TARGET_FILE:base> abseil)
add_dependencies(picket-hook base)
target_link_options(picket-hook PRIVATE -s -Wl,--gc-sections $<$<NOT:$<BOOL:${PICKET_SANITIZE}>>:-static>)
set_target_properties(picket-hook PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
picket_configure(picket-hook)
