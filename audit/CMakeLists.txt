file(READ report/page.html page)
file(READ report/page.css style)
file(READ report/page.js script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  report/page.html report/page.css report/page.js)
configure_file(report/page.cc.in page.cc @ONLY)

picket_library(audit
  SOURCES absent_pieces.cc auditor.cc blind_spots.cc compression.cc deed.cc deletions.cc family.cc
          fields.cc filter.cc learn.cc narrate.cc node_key.cc ocsf.cc pieces.cc process_tree.cc
          progress.cc pruner.cc replay.cc report/report.cc retention.cc state_folder.cc
          trail_lookup.cc trail_reader.cc trail_writer.cc verify.cc why.cc
          ${CMAKE_CURRENT_BINARY_DIR}/page.cc
  USES policy openssl libacl)
