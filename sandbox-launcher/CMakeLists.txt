add_executable(picket-init init/main.cc)
target_link_options(picket-init PRIVATE -static -s -Wl,--gc-sections,--build-id)
set_target_properties(picket-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)

picket_library(sandbox-launcher
  SOURCES caller.cc cgroup.cc cgroup_layout.cc disk_watch.cc docket.cc doctor.cc environment.cc
          etc.cc
          fence_plan.cc fences.cc host_mount.cc init_image.cc init_link.cc launch.cc output_file.cc
          relay.cc reporter.cc root.cc seccomp.cc stdio.cc supervisor.cc view.cc
          images/archive.cc images/image.cc images/layer.cc images/manifest.cc
          network/credentials.cc network/gateway_process.cc network/namespace.cc network/network.cc
          network/options.cc network/sockets.cc
          tiers/container.cc tiers/escape_rules.cc tiers/process.cc tiers/spawn.cc tiers/tier.cc
          tiers/wasm.cc tiers/gvisor/gvisor.cc tiers/gvisor/mounted_marks.cc tiers/gvisor/trace.cc
          tiers/gvisor/trace_events.cc tiers/gvisor/trace_witness.cc
  USES agent gateway-core libarchive)
add_dependencies(sandbox-launcher picket-init)
set_source_files_properties(init_image.cc PROPERTIES
  COMPILE_DEFINITIONS PICKET_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/picket-init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/picket-init)
