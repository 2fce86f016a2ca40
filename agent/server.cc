#include "agent/server.h"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>

#include "agent/api/control_socket.h"
#include "base/text.h"
#include "control/cgroup_tree.h"

namespace picket {

namespace {
// While events keep coming they are read in batches, which spares the workload a wake-up for each.
constexpr absl::Duration kBatchInterval = absl::Milliseconds(3);
constexpr size_t kBacklogEvents = 2000;
}  // namespace

absl::Status Server::Start(Fd listener) {
  listener_ = std::move(listener);
  RETURN_IF_ERROR(InheritSandboxes());
  retention_->PruneSoon();
  LeaveIfIdle();
  return loop_.Watch(listener_.get(), [this] { Accept(); });
}

void Server::Client::Tell(const Json& notice) {
  if (channel) {
    channel->Send(notice).IgnoreError();
  } else {
    backlog.push_back(notice);
  }
}

Recorder::Notify Server::NotifierOf(const std::string& sandbox) {
  return [this, sandbox](const Json& notice) {
    if (Client* supervisor = FindSupervisor(sandbox)) supervisor->Tell(notice);
    warden_->Notice(sandbox, notice);
  };
}

void Server::OnEvent(const EventView& event) {
  const auto sandbox = by_cgroup_.find(event->cgroup);
  if (sandbox == by_cgroup_.end()) {
    metrics_.CountGap(LossStage::kAgent, 1);
  } else {
    sandbox->second->OnEvent(event);
  }
}

void Server::WaitForEvents() {
  const absl::Status watching = loop_.Watch(sensor_->events_fd(), [this] {
    loop_.Forget(sensor_->events_fd());
    DrainWhileBusy();
  });
  if (!watching.ok()) DrainSoon(kBatchInterval);
}

void Server::DrainSoon(absl::Duration delay) {
  if (std::exchange(drain_due_, true)) return;
  loop_.After(delay, [this] {
    drain_due_ = false;
    DrainWhileBusy();
  });
}

void Server::DrainWhileBusy() {
  const size_t events = sensor_->Drain();
  FlushTrails();
  if (events == 0) return WaitForEvents();
  DrainSoon(events > kBacklogEvents ? absl::ZeroDuration() : kBatchInterval);
}

void Server::FlushTrails() {
  warden_->FlushTrails();
  for (auto& [number, client] : clients_) {
    if (!client.sandbox) continue;
    if (const std::optional<Json> held = client.sandbox->FlushOrHold()) client.Tell(*held);
    if (client.sandbox->IsPieceFull()) RotateSoon();
  }
}

void Server::FlushLater() {
  if (std::exchange(flush_due_, true)) return;
  loop_.After(kFlushInterval, [this] {
    flush_due_ = false;
    FlushTrails();
  });
}

// Outside whatever is under way, since a rotation drains the ring.
void Server::RotateSoon() {
  if (std::exchange(rotation_due_, true)) return;
  loop_.After(absl::ZeroDuration(), [this] {
    rotation_due_ = false;
    for (auto& [number, client] : clients_) {
      if (client.sandbox) client.sandbox->RotateIfFull();
    }
    FlushTrails();
  });
}

void Server::Stop(Client& client, const Json& why) {
  if (std::exchange(client.stopping, true)) return;
  client.Tell({{"op", "stop"}, {"why", why}});
  client.sandbox->Kill();
}

void Server::Accept() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != 0) return;
  const uint64_t number = ++accepted_;
  if (loop_.Watch(socket.get(), [this, number] { Serve(number); }).ok()) {
    clients_.emplace(number, Client{.channel = Channel(std::move(socket)), .pid = peer.pid});
  }
  LeaveIfIdle();
}

void Server::Serve(uint64_t number) {
  Client& client = clients_.at(number);
  absl::StatusOr<std::optional<Json>> received = client.channel->TryReceive();
  if (!received.ok()) {
    loop_.Forget(client.channel->fd());
    return Sweep(number, 0);
  }
  std::optional<Json>& request = *received;
  if (!request) return;
  const absl::StatusOr<Json> reply = Handle(number, client, *std::move(request));
  if (!reply.ok()) {
    client.Tell({{"op", "reply"}, {"error", std::string(reply.status().message())}});
  } else if (!reply->is_null()) {
    std::vector<int> fds = reply->contains("slot") ? sensor_->SupervisorFds() : std::vector<int>();
    const std::vector<Fd> owned = std::exchange(client.reply_fds, {});
    for (const Fd& fd : owned) fds.push_back(fd.get());
    client.channel->Send({{"op", "reply"}, {"result", *reply}}, fds).IgnoreError();
  }
}

absl::StatusOr<Json> Server::Handle(uint64_t number, Client& client, Json request) {
  const std::string op = TextOf(request, "op");
  if (op == "hello") {
    RenewSensor();
    if (const int64_t version = NumberOf(request, "version");
        version == kProtocolVersion || version == kOldestProtocolVersion)
      return Json{{"hooks", sensor_->objects().hooks()}, {"config", config_.named_file}};
    return Error("the running agent (process ", getpid(),
                 ") is of another version of Picket; let its sandboxes finish, or stop it");
  }
  if (op == "status") return Status();
  const bool of_operator = op == "kill" || op == "resume" || op == "allow";
  if (op == "container" || op == "retire" ||
      (of_operator && warden_->Guards(TextOf(request, "sandbox"))))
    return warden_->Handle(request);
  if (of_operator) return HandleOperator(number, request);
  if (client.sandbox) return HandleSupervisor(client, request);
  if (op == "rejoin") return Rejoin(number, request);
  if (op == "yield") {
    if (!on_demand_) return Error("it was started by hand; stop it first");
    Shutdown();
    return Json::object();
  }
  if (op == "reserve") return Reserve(client, std::move(request));
  return Error("unknown request ", Quoted(op));
}

Json Server::Status() {
  metrics_.SetSensor(NameIn(kHookSetNames, sensor_->objects().hooks()), sensor_is_outdated_);
  for (const auto& [map, used, capacity] : sensor_->Fill()) metrics_.SetFill(map, used, capacity);
  return {{"ready", warden_->IsReady()}};
}

Server::Client* Server::FindSupervisor(const std::string& sandbox) {
  for (auto& [number, client] : clients_) {
    if (client.sandbox && client.sandbox->entry().sandbox == sandbox) return &client;
  }
  return nullptr;
}

absl::StatusOr<Json> Server::Reserve(Client& client, Json request) {
  if (FieldOf(request, "hooks") != sensor_->objects().hooks())
    return Error("the agent has just changed its hooks; try again");
  if (const std::string name = TextOf(request, "sandbox");
      FindSupervisor(name) != nullptr || warden_->Guards(name)) {
    return Error("a sandbox named ", Quoted(name), " is running already");
  }
  const Recorder::Notify notify = NotifierOf(TextOf(request, "sandbox"));
  ASSIGN_OR_RETURN(client.sandbox,
                   WatchedSandbox::Reserve(node(), std::move(request), client.pid, notify));
  client.reply_fds.push_back(client.sandbox->TakeLease());
  return Json{{"trail", client.sandbox->entry().trail}};
}

absl::StatusOr<Json> Server::HandleSupervisor(Client& client, const Json& request) {
  const std::string op = TextOf(request, "op");
  WatchedSandbox& sandbox = *client.sandbox;
  if (op == "arm" && sandbox.cgroup_id() == 0) {
    ASSIGN_OR_RETURN(const uint32_t slot, sandbox.Arm(request));
    by_cgroup_[sandbox.cgroup_id()] = &sandbox;
    return Json{{"slot", slot}};
  }
  if (op == "gateway") {
    ASSIGN_OR_RETURN(client.reply_fds, sandbox.ConnectGateway());
    return Json::object();
  }
  // What the supervisor reports came after the events that are still in the ring.
  sensor_->Drain();
  if (op == "policy" || op == "testimony") {
    RETURN_IF_ERROR(op == "policy" ? sandbox.ChangePolicy(request)
                                   : sandbox.RecordForwardedEvents(request));
    FlushTrails();
    return Json::object();
  }
  if (op == "allowed") {
    AnswerOperator(NumberOf(request, "operator"), TextOf(request, "error"));
    std::erase(client.allowers, NumberOf(request, "operator"));
  } else if (op == "limit") {
    sandbox.NoteLimit(request);
  } else if (op == "frozen" && sandbox.cgroup_id() != 0) {
    // Echoed, so that the user hears of it after its cause, and when `resume` will work.
    if (sandbox.NoteFrozen(request)) client.Tell({{"op", op}, {"rule", TextOf(request, "rule")}});
  } else if (op == "thawed") {
    sandbox.NoteThawed();
  } else if (op == "finish" && FieldOf(request, "end").is_object()) {
    Finish(client, FieldOf(request, "end"));
  } else {
    return Error("unknown request ", Quoted(op));
  }
  FlushTrails();
  return Json();
}

absl::StatusOr<Json> Server::HandleOperator(uint64_t number, const Json& request) {
  Client* supervisor = FindSupervisor(TextOf(request, "sandbox"));
  if (supervisor == nullptr)
    return Error("no sandbox named ", Quoted(TextOf(request, "sandbox")), " is running");
  if (TextOf(request, "op") == "kill") {
    supervisor->killers.push_back(number);
    Stop(*supervisor, {{"reason", "operator"}, {"by", TextOf(request, "by")}});
    return Json();
  }
  if (TextOf(request, "op") == "allow") {
    // The policy is the supervisor's to change.
    Json order = request;
    order["operator"] = number;
    supervisor->Tell(order);
    supervisor->allowers.push_back(number);
    return Json();
  }
  RETURN_IF_ERROR(supervisor->sandbox->Resume(TextOf(request, "by")));
  supervisor->Tell({{"op", "resume"}});
  FlushTrails();
  return Json::object();
}

void Server::AnswerOperator(uint64_t number, const std::string& error) {
  Json reply = {{"op", "reply"}};
  if (!error.empty()) reply["error"] = error;
  if (clients_.contains(number)) clients_.at(number).Tell(reply);
}

void Server::Finish(Client& client, Json end) {
  // Replies go first: releasing the sandbox's map entries need not delay anyone.
  client.Tell({{"op", "reply"}, {"result", client.sandbox->Finish(std::move(end))}});
  for (const uint64_t killer : client.killers) AnswerOperator(killer, "");
  for (const uint64_t allower : client.allowers) AnswerOperator(allower, "the sandbox has ended");
  by_cgroup_.erase(client.sandbox->cgroup_id());
  client.sandbox.reset();
  retention_->PruneSoon();
}

// The client has gone. If it left a sandbox, that is ended and removed.
void Server::Sweep(uint64_t number, int tries) {
  constexpr int kPatientTries = 200;
  Client& client = clients_.at(number);
  if (client.sandbox) {
    client.sandbox->Kill();
    const RegistryEntry& entry = client.sandbox->entry();
    // The first pass always waits: a runtime that the supervisor started may still be dying.
    if (tries == 0 || IsPopulated(entry.cgroups[0]) || !RemoveCgroups(entry.cgroups).ok()) {
      if (tries == kPatientTries) spdlog::warn("processes of {} have not died yet", entry.sandbox);
      return loop_.After(absl::Milliseconds(tries < kPatientTries ? 25 : 1000),
                         [this, number, tries] { Sweep(number, tries + 1); });
    }
    sensor_->Drain();
    Finish(client, {{"status", 137}, {"reason", "supervisor"}, {"error", "the supervisor died"}});
    FlushTrails();
  }
  clients_.erase(number);
  LeaveIfIdle();
}

void Server::LeaveIfIdle() {
  if (!clients_.empty() || !on_demand_) return;
  loop_.After(kIdleLife, [this, accepted = accepted_] {
    if (accepted != accepted_) return;
    if (warden_->IsOnDuty() || retention_->is_busy() || unfinished_.IsWorthWaitingFor())
      return LeaveIfIdle();
    loop_.Stop();
  });
}

}  // namespace picket
