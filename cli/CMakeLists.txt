add_executable(picket agent.cc check.cc command.cc doctor.cc log.cc main.cc operate.cc ps.cc run.cc
  apply.cc completion.cc diff.cc discard.cc pending.cc pipeline.cc profiles.cc
  export.cc import.cc key.cc learn.cc replay.cc report.cc retire.cc schema.cc verify.cc why.cc)
target_link_libraries(picket PRIVATE pods gateway CLI11::CLI11)
set_target_properties(picket PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
picket_configure(picket)
if(PICKET_PRECOMPILE)
  target_precompile_headers(picket PRIVATE ${common_headers} <CLI/CLI.hpp>)
endif()
