# These read a workload's bytes and do no I/O, so the fuzzers build them too.
file(GLOB model_parsers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} model/*.cc)
list(REMOVE_ITEM model_parsers model/connection_reporter.cc)
set(GATEWAY_PARSERS dns/dns_message.cc http/http2_peer.cc http/http_reader.cc http/http_request.cc
                    http/inflater.cc http/push_reader.cc
                    http/redactor.cc http/secrets.cc http/websocket_reader.cc
                    http/websocket_redactor.cc tcp/packet.cc tcp/sniff.cc tls/client_hello.cc
                    ${model_parsers})
list(TRANSFORM GATEWAY_PARSERS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(GATEWAY_PARSERS ${GATEWAY_PARSERS} PARENT_SCOPE)

# Those that use Boost.Asio, whose headers are precompiled.
set(asynchronous gateway.cc dns/dns_server.cc dns/names.cc dns/records.cc dns/resolver.cc
                 http/exchange.cc http/http1_replies.cc http/http2_exchange.cc http/http2_relay.cc
                 http/http_relay.cc tcp/dialer.cc tcp/listener.cc tcp/protocol_detector.cc
                 tcp/pump.cc tcp/session.cc tcp/stream.cc tls/tls.cc)
list(JOIN asynchronous "$|^" any_of_them)
picket_library(gateway-core EXCEPT "^${any_of_them}$"
  USES audit compression libnghttp2 openssl Boost::headers)
picket_library(gateway SOURCES ${asynchronous} USES gateway-core libcares)
# Boost 1.74 does not know that this compiler has coroutines.
if(Boost_VERSION VERSION_LESS 1.81)
  target_compile_definitions(gateway PRIVATE BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE
                                             BOOST_ASIO_DISABLE_CONCEPTS)
endif()
# What replaces the calls that c-ares deprecates is not in Debian 12.
target_compile_definitions(gateway PRIVATE CARES_NO_DEPRECATED)
target_precompile_headers(gateway PRIVATE io.h <nlohmann/json.hpp>)
