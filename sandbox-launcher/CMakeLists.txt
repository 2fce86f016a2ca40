add_executable(picket-init init/main.cc)
target_link_options(picket-init PRIVATE -static -s -Wl,--gc-sections,--build-id)
set_target_properties(picket-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /init/main.cc$)
picket_library(sandbox-launcher
  SOURCES ${sources}
  USES agent gateway-core libext2fs)
add_dependencies(sandbox-launcher picket-init)
set_source_files_properties(init_image.cc PROPERTIES
  COMPILE_DEFINITIONS PICKET_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/picket-init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/picket-init)
