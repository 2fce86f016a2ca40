file(GLOB api_sources CONFIGURE_DEPENDS api/*.cc)
picket_library(agent-api SOURCES ${api_sources} USES control)

picket_library(agent
  EXCEPT "^api/|/hook/"
  USES agent-api gateway-core prometheus-cpp::core)

# Static, since it runs on the node itself, whatever its distribution, and at every container's start.
add_executable(picket-hook containers/hook/main.cc containers/hook/runtime.cc containers/bundle.cc
  containers/selection.cc api/control_socket.cc ../policy/selector.cc ../audit/trail/state_folder.cc)
# Without what `base` links, since the parts that need that are never reached.
target_link_libraries(picket-hook PRIVATE $<TARGET_FILE:base> abseil)
add_dependencies(picket-hook base)
target_link_options(picket-hook PRIVATE -s -Wl,--gc-sections $<$<NOT:$<BOOL:${PICKET_SANITIZE}>>:-static>)
set_target_properties(picket-hook PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
picket_configure(picket-hook)
