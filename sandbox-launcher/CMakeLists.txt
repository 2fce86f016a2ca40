add_executable(picket-init init/main.cc)
target_link_options(picket-init PRIVATE -static -s -Wl,--gc-sections,--build-id)
set_target_properties(picket-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)

picket_library(sandbox-launcher
  SOURCES caller.cc cgroup.cc cgroup_layout.cc disk_watch.cc docket.cc doctor.cc environment.cc
          etc.cc
          fence_plan.cc fences.cc host_mount.cc init_image.cc init_link.cc launch.cc output_file.cc
          relay.cc reporter.cc root.cc seccomp.cc snapshot.cc stdio.cc supervisor.cc view.cc
          images/image.cc images/layer.cc images/manifest.cc
          network/credentials.cc network/gateway_process.cc network/namespace.cc network/network.cc
          network/peers.cc pipeline/plan.cc pipeline/runner.cc pipeline/seal.cc
          workspace/apply.cc workspace/changes.cc workspace/git_guard.cc workspace/git_settings.cc
          workspace/hazards.cc workspace/kept.cc workspace/overlay.cc workspace/repository.cc
          workspace/ssh_agent.cc workspace/unified_diff.cc workspace/workspace.cc
          workspace/writers.cc network/options.cc network/sockets.cc
          tiers/container.cc tiers/escape_rules.cc tiers/process.cc tiers/spawn.cc tiers/tier.cc
          tiers/wasm.cc tiers/gvisor/gvisor.cc tiers/gvisor/mounted_marks.cc tiers/gvisor/trace.cc
          tiers/gvisor/trace_events.cc tiers/gvisor/trace_witness.cc
          tiers/microvm/brief.cc tiers/microvm/disks.cc tiers/microvm/firecracker.cc
          tiers/microvm/frames.cc tiers/microvm/guest_kernel.cc tiers/microvm/guest_witness.cc
          tiers/microvm/initramfs.cc tiers/microvm/jail.cc tiers/microvm/microvm.cc
          tiers/microvm/qemu.cc tiers/microvm/report.cc tiers/microvm/streams.cc
          tiers/microvm/tunnel.cc tiers/microvm/write_back.cc tiers/microvm/guest/boot.cc
          tiers/microvm/guest/furnish.cc tiers/microvm/guest/steward.cc
  USES agent gateway-core libext2fs)
add_dependencies(sandbox-launcher picket-init)
set_source_files_properties(init_image.cc PROPERTIES
  COMPILE_DEFINITIONS PICKET_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/picket-init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/picket-init)
