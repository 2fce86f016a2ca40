// Feeds the parser that --parser=NAME names, and aborts where it breaks a promise.

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fuzzer/FuzzedDataProvider.h>
#include <netinet/ip_icmp.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/recording/event_fields.h"
#include "control/gvisor/trace_events.h"
#include "gateway/dns/dns_message.h"
#include "gateway/http/http2_peer.h"
#include "gateway/http/http_reader.h"
#include "gateway/http/http_request.h"
#include "gateway/http/push_reader.h"
#include "gateway/http/secrets.h"
#include "gateway/http/websocket_redactor.h"
#include "gateway/tcp/packet.h"
#include "gateway/tcp/sniff.h"
#include "gateway/tls/client_hello.h"
#include "sandbox-launcher/tiers/microvm/report.h"
#include "tests/fuzz/fuzzers.h"

namespace picket {
namespace {

// More bytes never change an answer that has been given.
void FuzzTls(absl::string_view bytes) {
  const std::optional<ClientHello> early =
      ReadClientHello(bytes.substr(0, bytes.size() / 2)).value_or(std::nullopt);
  const std::optional<ClientHello> whole = ReadClientHello(bytes).value_or(std::nullopt);
  Require(!early || early == whole);
}

void FuzzSniff(absl::string_view bytes) {
  const Protocol early = Sniff(bytes.substr(0, bytes.size() / 2));
  const Protocol whole = Sniff(bytes);
  Require(early == Protocol::kUndecided || early == whole);
}

void FuzzDns(absl::string_view bytes) {
  Require(absl::StrContains(bytes, ParseDnsAnswers(bytes).bytes));
  const std::optional<DnsQuery> query = ParseDnsQuery(bytes);
  if (!query) return;
  const std::string reply = DnsReply(*query, 0, Address());
  Require(absl::StartsWith(reply, bytes.substr(0, 2)) && !ParseDnsQuery(reply));
}

void FuzzSyn(absl::string_view bytes) {
  const std::optional<Syn> syn = Syn::Parse(bytes);
  if (!syn) return;
  const std::optional<Syn> again = Syn::Parse(syn->Again());
  Require(again && again->destination() == syn->destination());
  Require(syn->Reset().size() == sizeof(iphdr) + sizeof(tcphdr));
  Require(syn->Unreachable(ICMP_NET_UNREACH).size() >= 2 * sizeof(iphdr) + sizeof(icmphdr) + 8);
}

// What the gateway passes on reads as what it judged.
void CheckRewritten(HttpReader& reader) {
  const absl::StatusOr<RequestSubject> subject = SubjectOf(reader.head());
  const std::string text = reader.head().AsRequest();
  if (!subject.ok() || text.size() >= kMaxHttpHead) return;
  HttpReader again(HttpReader::Of::kRequest);
  Require(again.ReadHead(text).value_or(0) == text.size());
  Require(again.head().fields == reader.head().fields && again.length() == reader.length() &&
          again.chunked() == reader.chunked());
  Require(SubjectOf(again.head()).value().path == subject->path);
  Require(!subject->ambiguity.empty() || !absl::StrContains(subject->path + "/", "/../"));
}

void FuzzHttp(absl::string_view bytes) {
  for (const HttpReader::Of of : {HttpReader::Of::kRequest, HttpReader::Of::kResponse}) {
    HttpReader reader(of);
    const size_t head = reader.ReadHead(bytes).value_or(0);
    if (head == 0) continue;
    if (of == HttpReader::Of::kRequest) CheckRewritten(reader);
    if (reader.chunked())
      Require(head + reader.ReadChunks(bytes.substr(head)).value_or(0) <= bytes.size());
  }
}

// However a push is cut up, it has the same refs, and its body is kept whole.
void FuzzPush(absl::string_view bytes) {
  PushReader at_once;
  at_once.Add(bytes);
  PushReader in_pieces;
  size_t size = 0;
  for (bool needs_more = true; needs_more && size < bytes.size(); ++size)
    needs_more = in_pieces.Add(bytes.substr(size, 1));
  Require(at_once.refs() == in_pieces.refs() && at_once.is_whole() == in_pieces.is_whole());
  Require(in_pieces.TakeBody() == bytes.substr(0, size));
}

// No field can hold a line break, and each request can be sent on and answered.
void FuzzHttp2(absl::string_view bytes) {
  Http2Peer server(Http2Peer::Role::kServer);
  Http2Peer client(Http2Peer::Role::kClient);
  const size_t piece = 1 + bytes.size() % 97;
  std::vector<Http2Stream*> streams;
  for (size_t at = 0; at < bytes.size() && server.Receive(bytes.substr(at, piece)).ok();
       at += piece) {
    for (Http2Stream* stream : server.TakeNewStreams()) streams.push_back(stream);
    if (!server.TakeOutput().ok()) break;
  }
  for (Http2Stream* stream : streams) {
    for (const HttpHead& head : stream->heads) {
      for (const auto& [name, value] : head.fields)
        Require((name + value).find_first_of("\r\n") == std::string::npos);
      client.SendRequest(head, false);
    }
    server.SendReplyHead(*stream, {.status = 200}, true);
    server.Send(*stream, server.Take(*stream));
    server.End(*stream, stream->trailers);
    server.TakeOutput().IgnoreError();
    server.Drop(*stream, 0);
  }
  client.TakeOutput().IgnoreError();
  client.Receive(bytes).IgnoreError();
}

// However a stream is cut up, a placeholder in it is found and a value in it is starred out.
void FuzzSecrets(absl::string_view bytes) {
  const std::vector<Secret> secrets = {{"KEY", "stand-in", "real-value", {"api.test"}}};
  SecretInjector elsewhere(secrets);
  SecretInjector trusting(secrets);
  trusting.Trust("api.test");
  HttpHead request{.method = "GET",
                   .fields = {{"Authorization", std::string(bytes)}, {"X-Key", "stand-in"}}};
  Require(elsewhere.Swap(request).empty() && trusting.Swap(request).size() == 1);
  bool found = false;
  const std::vector<std::string> echoes = RedactedFormsOf(secrets);
  Redactor redactor(echoes);
  WebSocketRedactor frames(echoes);
  std::string delivered;
  absl::StatusOr<std::string> framed = "";
  size_t framed_bytes = 0;
  const size_t piece = 1 + bytes.size() % 13;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    found |= elsewhere.MisplacedInNext(bytes.substr(at, piece)) != nullptr;
    delivered += redactor.Add(bytes.substr(at, piece));
    if (framed.ok()) framed = frames.Add(bytes.substr(at, piece));
    framed_bytes += framed.value_or("").size();
  }
  delivered += redactor.Finish();
  Require(!absl::StrContains(delivered, "real-value") && delivered.size() == bytes.size());
  Require(found == absl::StrContains(bytes, "stand-in") && framed_bytes <= bytes.size());
}

// Whatever gVisor says, rules are given an absolute path.
void FuzzTrace(absl::string_view bytes) {
  const absl::StatusOr<TraceMessage> message = TraceMessage::Parse(bytes);
  if (!message.ok()) return;
  const std::optional<Event> open = OpenEvent(*message);
  Require(!open || absl::StartsWith(open->path, "/"));
  const std::optional<Event> connect = ConnectEvent(*message, PK_TCP, {}, {});
  Require(!connect || connect->protocol != PK_UNIX || !connect->path.empty());
  Require(ExecEvent(*message, nullptr, Fd(), absl::UnixEpoch()).kind == PK_EXEC);
}

// Whatever a guest says, no span or rule of its events is out of range.
void FuzzGuest(absl::string_view bytes) {
  constexpr ReportBounds kBounds{3, 5, 2};
  while (const auto frame = TakeFrame(bytes, kMaxGuestFrameBytes).value_or(std::nullopt)) {
    const absl::StatusOr<GuestReport> report =
        GuestReport::Parse(frame->first, frame->second, kBounds);
    if (!report.ok()) continue;
    for (const OwnedEvent& event : report->events) {
      const std::string packed = event.Bytes();
      const EventView view(*reinterpret_cast<const pk_event*>(packed.data()));
      Fields fields;
      AddActionFields(view, fields);
      fields.Add(JudgementOf(view, false));
      Require(Json::accept(absl::StrCat("{", fields.text().substr(1), "}")));
      for (const uint16_t rule : event.rules) Require(rule < kBounds.rules_in_force);
    }
  }
}

void (*chosen)(absl::string_view) = nullptr;

void Choose(std::span<char*> arguments) {
  const std::map<absl::string_view, decltype(chosen)> parsers = {
      {"dns", FuzzDns},
      {"guest", FuzzGuest},
      {"http", FuzzHttp},
      {"secrets", FuzzSecrets},
      {"sniff", FuzzSniff},
      {"syn", FuzzSyn},
      {"tls", FuzzTls},
      {"trace", FuzzTrace},
      {"http2", FuzzHttp2},
      {"push", FuzzPush},
      {"model-reply", FuzzModelReply},
      {"model-request", FuzzModelRequest},
      {"model-socket", FuzzModelSocket}};
  for (absl::string_view argument : arguments) {
    if (absl::ConsumePrefix(&argument, "--parser=")) chosen = parsers.at(argument);
  }
  Require(chosen != nullptr);
}

}  // namespace

}  // namespace picket

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  picket::Choose({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  picket::chosen({data, size});
  return 0;
}
