file(GLOB_RECURSE built_in_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/rules
     ${PROJECT_SOURCE_DIR}/rules/*.yaml)
set(entries "")
foreach(file IN LISTS built_in_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/${file})
  file(READ ${PROJECT_SOURCE_DIR}/rules/${file} text)
  string(REGEX REPLACE "\\.yaml$" "" name ${file})
  string(APPEND entries "{\"picket:${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
configure_file(built_in.cc.in built_in.cc @ONLY)

picket_library(policy
  SOURCES address.cc compile.cc describe.cc egress.cc egress_rules.cc evaluator.cc examples.cc
          file_trees.cc floor.cc link_search.cc links.cc load.cc pod.cc secrets.cc selector.cc
          parse_rule.cc pattern.cc pattern_tree.cc quantity.cc settings.cc strength.cc syscalls.cc
          restore.cc schema.cc sigma/condition.cc sigma/import.cc sigma/search.cc user_rules.cc
          values.cc yaml.cc yaml_writer.cc ${CMAKE_CURRENT_BINARY_DIR}/built_in.cc
  USES base libyaml libseccomp libre2)
