picket_library(base
  USES abseil libarchive nlohmann_json::nlohmann_json simdjson::simdjson Threads::Threads)
