find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(RAPIDJSON REQUIRED RapidJSON)
pkg_check_modules(BPF REQUIRED IMPORTED_TARGET libbpf>=1.1)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(ACL REQUIRED IMPORTED_TARGET libacl)

# Linked statically: loading Abseil's dozens of shared libraries would delay every `picket run`.
pkg_check_modules(ABSL REQUIRED absl_statusor absl_strings absl_str_format absl_time
                  absl_flat_hash_map absl_flat_hash_set absl_node_hash_map)
add_library(abseil INTERFACE)
list(JOIN ABSL_STATIC_LIBRARIES ",-l" absl_libraries)
target_link_libraries(abseil INTERFACE
  "-Wl,--push-state,-Bstatic,--start-group,-l${absl_libraries},--end-group,--pop-state")
