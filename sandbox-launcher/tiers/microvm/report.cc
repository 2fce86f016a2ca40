#include "sandbox-launcher/tiers/microvm/report.h"

#include <netinet/ip.h>

#include <cstdint>
#include <vector>

namespace picket {

namespace {

template <typename T>
bool ReadExactly(absl::string_view body, T& value) {
  return body.copy(reinterpret_cast<char*>(&value), sizeof(value)) == sizeof(value) &&
         body.size() == sizeof(value);
}

bool AreMarks(uint64_t bits, const ReportBounds& bounds) {
  return bounds.marks >= PK_MAX_MARKS || bits >> bounds.marks == 0;
}

bool ReadEvents(absl::string_view body, const ReportBounds& bounds,
                std::vector<OwnedEvent>& events) {
  while (!body.empty()) {
    absl::StatusOr<OwnedEvent> event = OwnedEvent::Take(body, bounds.rules_in_force);
    if (!event.ok() || !AreMarks(event->head.marks | event->head.new_marks, bounds)) return false;
    events.push_back(*std::move(event));
  }
  return true;
}

bool ReadBody(Frame type, absl::string_view body, const ReportBounds& bounds, GuestReport& report) {
  const bool is_number = ReadExactly(body, report.number);
  const pk_ticket& ticket = report.ticket;
  report.bytes = body;
  switch (type) {
    case Frame::kHello:
    case Frame::kBye:
      return body.empty();
    case Frame::kSnapshot:
      return true;
    case Frame::kFailed:
      return body.size() <= 4096;
    case Frame::kReady:
    case Frame::kPulse:
    case Frame::kDenials:
      return is_number && report.number <= INT64_MAX / 2;
    case Frame::kMarks:
      return is_number && AreMarks(report.number, bounds);
    case Frame::kKill:
    case Frame::kFreeze:
      return is_number && report.number < bounds.own_rules;
    case Frame::kLimit:
    case Frame::kLimitMet:
      return is_number && report.number < kGuestLimits.size();
    case Frame::kEvents:
      return ReadEvents(body, bounds, report.events);
    case Frame::kTicket:
      return ReadExactly(body, report.ticket) &&
             (ticket.kind == PK_CONNECT || ticket.kind == PK_DNS) && ticket.number != 0 &&
             ticket.number < PK_TICKET_MASK && ticket.destination.size <= PK_MAX_LITERAL;
    case Frame::kPacket:
      return body.size() >= sizeof(iphdr) && body.size() <= IP_MAXPACKET &&
             body[0] >> 4 == IPVERSION;
    case Frame::kInit:
      return ReadExactly(body, report.init) && report.init.type >= InitMessage::kStopped &&
             report.init.type <= InitMessage::kCannotPrepare;
    case Frame::kData:
    case Frame::kRoom:
    case Frame::kUnread:
      if (!ReadExactly(body.substr(0, sizeof(StreamId)), report.stream)) return false;
      report.bytes.remove_prefix(sizeof(StreamId));
      return type == Frame::kData || ReadExactly(report.bytes, report.number);
    default:
      return false;
  }
}

}  // namespace

absl::StatusOr<GuestReport> GuestReport::Parse(Frame type, absl::string_view body,
                                               const ReportBounds& bounds) {
  GuestReport report;
  if (!ReadBody(type, body, bounds, report))
    return Error("a message of type ", static_cast<uint32_t>(type), " is malformed");
  return report;
}

}  // namespace picket
