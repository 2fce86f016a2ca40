add_executable(parsers-fuzzer fuzz/model_fuzzers.cc fuzz/parsers_fuzzer.cc ${GATEWAY_PARSERS}
  ../control/gvisor/trace.cc ../control/gvisor/trace_events.cc
  ../sandbox-launcher/tiers/microvm/frames.cc ../sandbox-launcher/tiers/microvm/report.cc
  ../agent/recording/event_fields.cc ../sensor/owned_event.cc)
target_link_libraries(parsers-fuzzer PRIVATE audit compression libnghttp2 openssl Boost::headers)
set(fuzzing -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(parsers-fuzzer PRIVATE -O1 -gline-tables-only ${fuzzing})
target_link_options(parsers-fuzzer PRIVATE ${fuzzing})
add_test(NAME fuzz COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz)
