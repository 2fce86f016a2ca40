find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_path(TOML_HEADERS toml++/toml.h REQUIRED)  # used without its shared library
find_package(Boost 1.74 REQUIRED CONFIG)
pkg_check_modules(libelf REQUIRED libelf)

# Every shared library delays every `picket run`, so those that Debian has as archives are linked in.
function(static_dependency name)
  pkg_check_modules(${name} REQUIRED ${ARGN})
  list(REMOVE_ITEM ${name}_STATIC_LIBRARIES dl m pthread rt
       bz2 nettle xml2)  # for formats of libarchive that no image has
  set(shared "")
  # That release's archive lacks some of its own functions.
  if(elf IN_LIST ${name}_STATIC_LIBRARIES AND libelf_VERSION VERSION_EQUAL 0.192)
    list(REMOVE_ITEM ${name}_STATIC_LIBRARIES elf)
    set(shared elf)
  endif()
  list(JOIN ${name}_STATIC_LIBRARIES ",-l" libraries)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE
    "-Wl,--push-state,-Bstatic,--start-group,-l${libraries},--end-group,--pop-state" ${shared})
endfunction()

set_target_properties(spdlog::spdlog_header_only PROPERTIES INTERFACE_LINK_LIBRARIES fmt::fmt-header-only)
static_dependency(abseil absl_statusor absl_strings absl_str_format absl_time absl_flat_hash_map
                  absl_flat_hash_set absl_node_hash_map)
static_dependency(compression libzstd zlib)
static_dependency(libacl libacl)
static_dependency(libarchive libarchive)
static_dependency(libbpf libbpf>=1.1)
static_dependency(libcares libcares)
static_dependency(libext2fs ext2fs)
static_dependency(libnghttp2 libnghttp2)
static_dependency(libre2 re2)
static_dependency(libseccomp libseccomp)
static_dependency(libyaml yaml-0.1)
static_dependency(ncurses ncursesw)
static_dependency(openssl openssl>=3)
