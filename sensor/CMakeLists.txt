picket_library(sensor USES audit libbpf spdlog::spdlog_header_only)
add_dependencies(sensor sensor-programs)
