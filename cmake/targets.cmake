# The settings that every target but the sandbox's init shares.
function(picket_configure target)
  target_compile_definitions(${target} PRIVATE PICKET_VERSION="${PROJECT_VERSION}")
  target_link_options(${target} PRIVATE -Wl,--as-needed,--gc-sections
                                        -Wl,-z,relro,-z,now,-z,pack-relative-relocs)
  if(PICKET_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
endfunction()

set(common_headers <algorithm> <deque> <filesystem> <fstream> <functional> <map> <ranges> <set>
  <thread> <nlohmann/json.hpp> <simdjson.h> <absl/container/flat_hash_map.h>
  <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h> <absl/time/time.h>)

# picket_library(NAME USES ... [SOURCES ...] [EXCEPT REGEX] [GENERATED ...])
# Without SOURCES, it has every .cc file in and below the current folder whose path misses EXCEPT.
function(picket_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT" "SOURCES;GENERATED;USES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  endif()
  if(arg_EXCEPT)
    list(FILTER arg_SOURCES EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  add_library(${name} STATIC ${arg_SOURCES} ${arg_GENERATED})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  picket_configure(${name})
  if(PICKET_PRECOMPILE AND name STREQUAL "base")
    target_precompile_headers(base PRIVATE ${common_headers})
  elseif(PICKET_PRECOMPILE AND NOT name STREQUAL "gateway")
    target_precompile_headers(${name} REUSE_FROM base)
  endif()
endfunction()
