picket_library(agent
  SOURCES agent.cc cgroup_tree.cc client.cc config.cc continuation.cc control_socket.cc event_fields.cc
          gateway_link.cc gateway_record.cc hook_set.cc kernel_view.cc ledger.cc listing.cc
          late_judge.cc metrics.cc outputs.cc owned_event.cc process_table.cc recorder.cc sensor.cc sensor_objects.cc
          server.cc succession.cc table_arena.cc watched_sandbox.cc
  USES audit libbpf prometheus-cpp::pull civetweb::civetweb-cpp spdlog::spdlog_header_only)
add_dependencies(agent sensor)
