add_executable(picket-init init/main.cc init/denial_hook.cc init/tree_stream.cc init/workload.cc)
target_link_options(picket-init PRIVATE -static -s -Wl,--gc-sections,--build-id)
set_target_properties(picket-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)

add_executable(picket-gate pipeline/kubernetes/gate_main.cc)
target_link_options(picket-gate PRIVATE -static -s -Wl,--gc-sections)
set_target_properties(picket-gate PROPERTIES
  POSITION_INDEPENDENT_CODE OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

picket_library(sandbox-launcher
  EXCEPT "^init/(main|denial_hook|workload).cc$|gate_main"
  USES agent-api gateway-core libext2fs)
add_dependencies(sandbox-launcher picket-init)
set_source_files_properties(init/init_image.cc PROPERTIES
  COMPILE_DEFINITIONS PICKET_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/picket-init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/picket-init)
