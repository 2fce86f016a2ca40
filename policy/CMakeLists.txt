file(GLOB_RECURSE built_in_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/rules
     ${PROJECT_SOURCE_DIR}/rules/*.yaml)
set(entries "")
foreach(file IN LISTS built_in_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/${file})
  file(READ ${PROJECT_SOURCE_DIR}/rules/${file} text)
  string(REGEX REPLACE "\\.yaml$" "" name ${file})
  string(APPEND entries "{\"picket:${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
configure_file(parse/built_in.cc.in built_in.cc @ONLY)

picket_library(policy
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/built_in.cc
  USES base libyaml libseccomp libre2 openssl)
