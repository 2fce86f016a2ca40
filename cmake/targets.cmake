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

# picket_library(NAME SOURCES ... USES ...)
function(picket_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  picket_configure(${name})
endfunction()
