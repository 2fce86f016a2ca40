file(READ report/page.html page)
file(READ report/page.css style)
file(READ report/page.js script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  report/page.html report/page.css report/page.js)
configure_file(report/page.cc.in page.cc @ONLY)

picket_library(audit
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/page.cc
  USES policy openssl libacl)
# OpenSSL's newer interface allocates for each digest, which costs a third as much as hashing a record.
target_compile_definitions(audit PRIVATE OPENSSL_SUPPRESS_DEPRECATED)
