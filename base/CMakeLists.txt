picket_library(base
  SOURCES archive.cc channel.cc child.cc event_loop.cc files.cc json.cc text.cc walk.cc
  USES abseil libarchive nlohmann_json::nlohmann_json simdjson::simdjson Threads::Threads)
