file(READ report/page.html page)
file(READ report/page.css style)
# In this order, since each uses the constants of those before it as it is loaded.
set(scripts data list summary story timeline view)
list(TRANSFORM scripts REPLACE ".+" "report/script/\\0.js")
set(script "")
foreach(path IN LISTS scripts)
  file(READ ${path} text)
  string(APPEND script "${text}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  report/page.html report/page.css ${scripts})
configure_file(report/page.cc.in page.cc @ONLY)

picket_library(audit
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/page.cc
  USES policy openssl libacl)
# OpenSSL's newer interface allocates for each digest, which costs a third as much as hashing a record.
target_compile_definitions(audit PRIVATE OPENSSL_SUPPRESS_DEPRECATED)
