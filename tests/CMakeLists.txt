find_package(GTest REQUIRED)

picket_library(test-support
  SOURCES support/naive_matcher.cc support/scratch.cc
  USES policy GTest::gtest GTest::gmock)

# picket_test(NAME SOURCE...)
function(picket_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test-support agent sandbox-launcher)
  picket_configure(${name})
  # Optimising test bodies would double the build, and speed up nothing that matters.
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_precompile_headers(${name} PRIVATE <gmock/gmock.h> <nlohmann/json.hpp>)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
picket_test(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE GTest::gtest_main)
add_test(NAME unit COMMAND unit-tests)

# The arm64 tree has no fuzzing runtime.
if(NOT CMAKE_CROSSCOMPILING)
  include(fuzz/fuzzer.cmake)
endif()

add_executable(probe workloads/probe.cc)
target_link_options(probe PRIVATE -static -s)

file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*.cc)
picket_test(e2e-tests ${e2e_sources})
add_dependencies(e2e-tests picket picket-gate picket-hook probe)
target_compile_definitions(e2e-tests PRIVATE
  PICKET_PROGRAM="$<TARGET_FILE:picket>" PROBE_PROGRAM="$<TARGET_FILE:probe>"
  HOOK_PROGRAM="$<TARGET_FILE:picket-hook>"
  TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# Tags beside the tests choose each group; see e2e/groups.h.
add_test(NAME e2e COMMAND e2e-tests --group=host)
set_tests_properties(e2e PROPERTIES TIMEOUT 1500 RUN_SERIAL ON)
if(PICKET_SANITIZE)
  set_tests_properties(e2e PROPERTIES TIMEOUT 3000)
endif()

add_test(NAME e2e-service COMMAND e2e-tests --group=host)
set_tests_properties(e2e-service PROPERTIES
  TIMEOUT 1500 RUN_SERIAL ON ENVIRONMENT PICKET_TEST_SERVICE=1)

foreach(group microvm microvm-slow)
  add_test(NAME e2e-${group} COMMAND e2e-tests --group=${group})
  set_tests_properties(e2e-${group} PROPERTIES TIMEOUT 1500 COST 400)
endforeach()

# guest_test(GUEST HOOKS[-slow] SECONDS [KERNEL_ARGUMENTS]). SECONDS is a guess, so that the longest
# starts first.
function(guest_test guest variant seconds)
  set(group linux-${guest}-${variant})
  string(REPLACE -slow "" hooks ${variant})
  add_test(NAME e2e-${group}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-guest ${guest} -- $<TARGET_FILE:e2e-tests> --group=${group}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(e2e-${group} PROPERTIES TIMEOUT 1500 COST ${seconds}
    ENVIRONMENT "PICKET_TEST_HOOKS=${hooks};PICKET_GUEST_BOOT=${ARGN}")
endfunction()
if(CMAKE_CROSSCOMPILING)
  guest_test(arm64 lsm 500)
  # That guest has none of this machine's files but the folder that it starts in.
  set_tests_properties(e2e-linux-arm64-lsm PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  return()
endif()
set(without_bpf_lsm lsm=landlock,lockdown,yama,integrity,apparmor)
guest_test(6.1 tracepoints 600)
guest_test(6.1 lsm 250)
guest_test(6.1 fmod_ret 200 ${without_bpf_lsm})
guest_test(6.12 lsm 700)
guest_test(6.12 lsm-slow 350)
guest_test(6.12 tracepoints 50 "${without_bpf_lsm} preempt=full")
guest_test(newest lsm 200)

foreach(name cluster cluster_hook containerd dashboards packages systemd)
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B -m unittest -v test_${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/fleet)
  set_tests_properties(${name} PROPERTIES TIMEOUT 1500)
endforeach()
set_tests_properties(cluster cluster_hook PROPERTIES COST 900 TIMEOUT 3000)
set_tests_properties(systemd PROPERTIES COST 400)

# Only for `scripts/test --full`.
set_tests_properties(cluster cluster_hook e2e-service e2e-microvm-slow e2e-linux-6.1-tracepoints
  e2e-linux-6.1-lsm e2e-linux-6.12-lsm-slow e2e-linux-newest-lsm systemd PROPERTIES LABELS slow)
