picket_library(audit
  SOURCES fields.cc narrate.cc node_key.cc retention.cc state_folder.cc trail_reader.cc
          trail_writer.cc
  USES policy openssl libacl)
