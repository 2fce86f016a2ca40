file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
picket_library(agent
  SOURCES ${sources}
  USES audit libbpf prometheus-cpp::pull civetweb::civetweb-cpp spdlog::spdlog_header_only)
add_dependencies(agent sensor)
