include(GNUInstallDirs)

set(made ${PROJECT_BINARY_DIR}/package)
file(MAKE_DIRECTORY ${made})
# The target `product` is all that is installed. The program writes its own manual.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ${made}/picket.1.gz ${made}/picket ${made}/_picket ${made}/picket.fish
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/write-manual $<TARGET_FILE:picket> > picket.1
    COMMAND gzip -9nf picket.1
    COMMAND $<TARGET_FILE:picket> completion bash > picket
    COMMAND $<TARGET_FILE:picket> completion zsh > _picket
    COMMAND $<TARGET_FILE:picket> completion fish > picket.fish
    WORKING_DIRECTORY ${made}
    DEPENDS picket ${PROJECT_SOURCE_DIR}/scripts/write-manual
    COMMENT "Writing the man page and the completions")
  add_custom_target(product ALL DEPENDS ${made}/picket.1.gz picket-hook)
endif()

set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS picket picket-hook)
# Each release of Debian has simdjson under another name, and none has it as an archive, so Picket
# brings the one that it was built with.
get_target_property(json_library simdjson::simdjson LOCATION)
file(REAL_PATH ${json_library} json_library)
cmake_path(GET json_library FILENAME json_file)
string(REGEX MATCH "^libsimdjson\\.so\\.[0-9]+" json_name ${json_file})
install(FILES ${json_library} DESTINATION lib/picket RENAME ${json_name})
install(FILES /usr/share/doc/libsimdjson-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}
        RENAME copyright.simdjson OPTIONAL)
# Also in the build tree. CMake would pad that copy's path with empty entries, and each of those has
# root load libraries from the current folder, which a workload can write.
set_target_properties(picket PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/picket" BUILD_WITH_INSTALL_RPATH ON)
install(FILES ${made}/picket.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/picket DESTINATION ${share}/bash-completion/completions)
install(FILES ${made}/_picket DESTINATION ${share}/zsh/vendor-completions)
install(FILES ${made}/picket.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY dashboards DESTINATION ${share}/picket)

# These name the prefix, which is known only as they are installed.
install(CODE "
  set(CMAKE_INSTALL_FULL_BINDIR \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}\")
  configure_file(${PROJECT_SOURCE_DIR}/deploy/picket.service.in ${made}/picket.service @ONLY)
  configure_file(${PROJECT_SOURCE_DIR}/deploy/podman-hook.json.in ${made}/picket.json @ONLY)")
install(FILES ${made}/picket.service DESTINATION lib/systemd/system)
install(FILES ${made}/picket.json DESTINATION ${share}/containers/oci/hooks.d)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Picket project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Sandbox launcher and eBPF enforcer for AI agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs a command in a sandbox, enforces rules on it from the kernel, and keeps a signed trail.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, procps, runc")
# The agent loads libcurl at run time, and only for a webhook or Kubernetes.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, git, libcurl4, sudo")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "e2fsprogs, qemu-system-x86, runsc, skopeo, virtiofsd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${PROJECT_SOURCE_DIR}/deploy/debian/postinst ${PROJECT_SOURCE_DIR}/deploy/debian/prerm)
include(CPack)
