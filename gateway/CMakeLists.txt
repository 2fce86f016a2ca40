# These read a workload's bytes and do no I/O, so the fuzzers build them too.
set(GATEWAY_PARSERS client_hello.cc dns_message.cc http_reader.cc http_request.cc packet.cc
                    redactor.cc secrets.cc sniff.cc websocket_redactor.cc)
list(TRANSFORM GATEWAY_PARSERS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(GATEWAY_PARSERS ${GATEWAY_PARSERS} PARENT_SCOPE)

static_dependency(zlib zlib)
picket_library(gateway-core
  SOURCES ${GATEWAY_PARSERS} authority.cc byte_range.cc confine.cc inflater.cc judge.cc passage.cc
          plan.cc proxy.cc reply_filter.cc
  USES policy openssl zlib Boost::headers)

picket_library(gateway
  SOURCES dialer.cc dns_server.cc doorway.cc gateway.cc http_relay.cc names.cc opening.cc pump.cc
          resolver.cc session.cc tls.cc wire.cc
  USES gateway-core libcares)
# Boost 1.74 does not know that this compiler has coroutines.
target_compile_definitions(gateway PRIVATE BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE
                                           BOOST_ASIO_DISABLE_CONCEPTS)
target_precompile_headers(gateway PRIVATE io.h <nlohmann/json.hpp>)
