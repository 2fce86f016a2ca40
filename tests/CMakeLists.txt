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

add_executable(parsers-fuzzer fuzz/parsers_fuzzer.cc ${GATEWAY_PARSERS}
  ../control/gvisor/trace.cc ../control/gvisor/trace_events.cc
  ../sandbox-launcher/tiers/microvm/frames.cc ../sandbox-launcher/tiers/microvm/report.cc
  ../agent/recording/event_fields.cc ../sensor/owned_event.cc)
target_link_libraries(parsers-fuzzer PRIVATE audit openssl Boost::headers)
set(fuzzing -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(parsers-fuzzer PRIVATE -O1 -gline-tables-only ${fuzzing})
target_link_options(parsers-fuzzer PRIVATE ${fuzzing})
add_test(NAME fuzz COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz)

add_executable(probe workloads/probe.cc)
target_link_options(probe PRIVATE -static -s)

file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*.cc)
picket_test(e2e-tests ${e2e_sources})
add_dependencies(e2e-tests picket picket-hook probe)
target_compile_definitions(e2e-tests PRIVATE
  PICKET_PROGRAM="$<TARGET_FILE:picket>" PROBE_PROGRAM="$<TARGET_FILE:probe>"
  HOOK_PROGRAM="$<TARGET_FILE:picket-hook>"
  TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# Tags beside the tests choose each group; see e2e/groups.h.
add_test(NAME e2e COMMAND e2e-tests --group=host)
set_tests_properties(e2e PROPERTIES TIMEOUT 1500 RUN_SERIAL ON)

add_test(NAME e2e-microvm COMMAND e2e-tests --group=microvm)
set_tests_properties(e2e-microvm PROPERTIES TIMEOUT 1500 COST 400)

# guest_test(KERNEL HOOKS SECONDS). SECONDS is a guess, so that the longest starts first.
function(guest_test kernel hooks seconds)
  add_test(NAME e2e-linux-${kernel}-${hooks}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-guest ${kernel} -- $<TARGET_FILE:e2e-tests>
            --group=linux-${kernel}-${hooks}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(e2e-linux-${kernel}-${hooks} PROPERTIES
    TIMEOUT 1500 COST ${seconds} ENVIRONMENT PICKET_TEST_HOOKS=${hooks})
endfunction()
guest_test(6.1 tracepoints 600)
guest_test(6.1 lsm 250)
guest_test(6.12 lsm 500)

foreach(name cluster dashboards packages)
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B -m unittest -v test_${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/fleet)
  set_tests_properties(${name} PROPERTIES TIMEOUT 1500)
endforeach()
set_tests_properties(cluster PROPERTIES COST 700)

# Only for `scripts/test --full`.
set_tests_properties(cluster e2e-linux-6.1-tracepoints PROPERTIES LABELS slow)
