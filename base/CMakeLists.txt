picket_library(base
  SOURCES channel.cc child.cc event_loop.cc files.cc json.cc text.cc walk.cc
  USES abseil nlohmann_json::nlohmann_json simdjson::simdjson Threads::Threads)
