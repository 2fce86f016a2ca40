// The host's end of the channel, against a guest whose kernel says whatever it likes.
#include <sys/socket.h>

#include <cstring>

#include "base/channel.h"
#include "base/files.h"
#include "sandbox-launcher/tiers/microvm/guest_event_source.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class HostileGuest : public EndToEnd, public EventResponder {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    if (IsSkipped()) return;
    rules_ = Must(PolicyFrom("egress: [ok.test]"));
    evaluator_ = Must(UserspaceEvaluator::Create(rules_, {"/work", "/home"}, *page_));
    for (auto& pair : sockets_) pair = Must(SocketPair(SOCK_STREAM | SOCK_NONBLOCK));
    event_source_ =
        Must(GuestEventSource::Create({std::move(sockets_[0].first), std::move(sockets_[1].first),
                                       std::move(sockets_[2].first)}));
    ASSERT_TRUE(event_source_->Begin(*this).ok());
    event_source_->SetName(1, "ok.test", *Address::Parse("203.0.113.10"));
  }

  void Tell(Frame type, absl::string_view body) {
    const std::array header = {static_cast<uint32_t>(type), static_cast<uint32_t>(body.size())};
    WriteAll(sockets_[0].second.get(), absl::StrCat(RawBytes(header), body)).IgnoreError();
    event_source_->CatchUp();
  }

  std::optional<pk_ticket> Claim(const std::string& host, const char* address, uint16_t port) {
    pk_ticket ticket{.number = ++tickets_, .port = port, .kind = PK_CONNECT};
    ticket.destination.size =
        host.copy(reinterpret_cast<char*>(ticket.destination.text), PK_MAX_LITERAL);
    std::memcpy(ticket.destination.address, Address::Parse(address)->bytes.data(), sizeof(Address));
    Tell(Frame::kTicket, RawBytes(ticket));
    return event_source_->AuthorizeConnection(ticket.number, std::nullopt);
  }

  EventLoop& loop() override { return *loop_; }
  UserspaceEvaluator& evaluator() override { return *evaluator_; }
  EventForwarder& forwarder() override { return forwarder_; }
  void EndByRule(size_t /*rule*/) override { ended_ = "by a rule"; }
  void FreezeByRule(size_t /*rule*/) override {}
  void EndByLimit(const std::string& limit) override { ended_ = limit; }
  void EndUnseen(const std::string& cause) override { ended_ = cause; }
  bool IsFrozen() override { return false; }

  Policy rules_;
  std::unique_ptr<pk_sandbox> page_ = std::make_unique<pk_sandbox>();
  std::unique_ptr<UserspaceEvaluator> evaluator_;
  EventForwarder forwarder_{[](const ForwardedEvents&) { return absl::OkStatus(); }};
  std::unique_ptr<EventLoop> loop_ = Must(EventLoop::Create());
  std::array<std::pair<Fd, Fd>, 3> sockets_;
  std::unique_ptr<GuestEventSource> event_source_;
  uint32_t tickets_ = 0;
  std::string ended_;
};

TEST_F(HostileGuest, ItsTicketsOpenOnlyWhatThePolicyAllows) {
  EXPECT_FALSE(Claim("", "203.0.113.10", 443));
  EXPECT_FALSE(Claim("", "127.0.0.1", 443));
  EXPECT_FALSE(Claim("no.test", "203.0.113.10", 443));
  EXPECT_FALSE(Claim("ok.test", "203.0.113.10", 22));
  const std::optional<pk_ticket> allowed = Claim("ok.test", "10.0.0.1", 443);
  ASSERT_TRUE(allowed);
  EXPECT_EQ(EventOfTicket(*allowed).address.ToString(), "203.0.113.10");
  EXPECT_EQ(ended_, "");
}

TEST_F(HostileGuest, ARuleThatThePolicyLacksEndsIt) {
  Tell(Frame::kKill, RawBytes(uint64_t{rules_.rules.size()}));
  EXPECT_THAT(ended_, HasSubstr("malformed"));
}

TEST_F(HostileGuest, OutputPastItsWindowEndsIt) {
  for (int i = 0; i < 200 && ended_.empty(); ++i)
    Tell(Frame::kData,
         absl::StrCat(RawBytes(StreamOf(kMainCommand, STDOUT_FILENO)), std::string(32 << 10, 0)));
  EXPECT_THAT(ended_, HasSubstr("faster than it may"));
}

}  // namespace
}  // namespace picket
