#include "agent/agent.h"

#include <link.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>

#include <csignal>
#include <cstdlib>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "agent/api/client.h"
#include "agent/api/control_socket.h"
#include "agent/api/sandbox_registry.h"
#include "agent/containers/ask_agent.h"
#include "agent/containers/policy_folder.h"
#include "agent/server.h"
#include "agent/service_listener.h"
#include "agent/status_server.h"
#include "base/files.h"

namespace picket {

namespace {

// The file also holds the agent's process ID.
// One that was started by hand has one that was started on demand make way.
absl::StatusOr<Fd> TakeLock(const StateFolder& state, bool on_demand) {
  ASSIGN_OR_RETURN(Fd lock, Open(state.path() + "/agent.pid", O_RDWR | O_CREAT, 0600));
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    const std::string taken = absl::StrCat("another agent is serving ", state.path());
    if (on_demand || absl::Now() >= deadline) return absl::AlreadyExistsError(taken);
    absl::StatusOr<AgentClient> other = AgentClient::Connect(state);
    const absl::Status asked = other.ok() ? other->Call(YieldRequest{}).status() : other.status();
    if (!asked.ok() && !absl::IsUnavailable(asked))
      return absl::AlreadyExistsError(absl::StrCat(taken, ": ", asked.message()));
    absl::SleepFor(absl::Milliseconds(10));
  }
  // In this order it keeps its block, which a full disk would not give back.
  const std::string line = absl::StrCat(getpid(), "\n");
  RETURN_IF_ERROR(WriteAll(lock.get(), line));
  RETURN_IF_ERROR(Check(ftruncate(lock.get(), std::ssize(line)), "cannot write agent.pid"));
  return lock;
}

// From the thread that serves HTTP, so an answer shows that the main loop is alive. The agent
// measures what no event changes as it answers.
StatusServer::Page StatusPage(const StateFolder& state, Metrics& metrics, absl::string_view path) {
  const auto reply = AskAgent(state, StatusRequest{}, absl::Seconds(5)).value_or(std::nullopt);
  if (path == "/metrics")
    return {200, "text/plain; version=0.0.4; charset=utf-8", metrics.Scrape()};
  if (path == "/healthz") return {reply ? 200 : 503};
  if (path == "/readyz") return {reply && reply->ready ? 200 : 503};
  if (path != "/policies") return {};
  if (!reply) return {503};
  return {200, "application/json",
          ToLine(reply->policies ? ToJson(*reply->policies) : Json::object())};
}

void TuneProcess() {
  // Ahead of workloads, so that a busy one does not outrun its own trail.
  setpriority(PRIO_PROCESS, 0, -10);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  LogToStderr();
}

// Starting touches much of the program that serving never runs, such as the BPF loader. The kernel
// maps a page again from its cache if it is needed.
void UnmapStartupPages() {
  const auto unmap = [](dl_phdr_info* program, size_t /*size*/, void* /*unused*/) {
    for (const ElfW(Phdr) & part : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      const uintptr_t start = program->dlpi_addr + part.p_vaddr;
      const uintptr_t first_page = (start + getpagesize() - 1) / getpagesize() * getpagesize();
      const uintptr_t end = (start + part.p_memsz) / getpagesize() * getpagesize();
      if (part.p_type == PT_LOAD && (part.p_flags & PF_W) == 0 && first_page < end)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        madvise(reinterpret_cast<void*>(first_page), end - first_page, MADV_DONTNEED);
    }
    return 1;
  };
  dl_iterate_phdr(unmap, nullptr);
}

// Tells systemd of the agent's state, where that has asked.
void NotifySystemd(absl::string_view state) {
  const std::string name(absl::NullSafeStringView(std::getenv("NOTIFY_SOCKET")));
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = name.copy(address.sun_path, sizeof(address.sun_path));
  if (name.empty()) return;
  if (name[0] == '@') address.sun_path[0] = '\0';
  sendto(Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), state.data(), state.size(), 0,
         reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + size);
}

// Serves under one configuration, and returns the next after SIGHUP or a change of keys. Sandboxes
// pass from one to the next as they do from agent to agent.
absl::StatusOr<std::optional<AgentConfig>> ServeUnder(const AgentConfig& config,
                                                      const StateFolder& state,
                                                      const AgentOptions& options,
                                                      ServiceListener& service) {
  const bool on_demand = options.on_demand;
  // Before the lock, so that the next agent need not wait while these send their last records.
  Metrics metrics;
  Outputs outputs(config, state, metrics);
  ASSIGN_OR_RETURN(const Fd lock, TakeLock(state, on_demand));
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const NodeKey key, NodeKey::Load(state));
  Server server(state, config, key, metrics, outputs, *loop, on_demand);
  std::optional<AgentConfig> next;
  bool stops = false;
  RETURN_IF_ERROR(loop->OnSignals({SIGTERM, SIGINT, SIGHUP}, [&](int signal) {
    stops |= signal != SIGHUP;
    if (!stops) {
      absl::StatusOr<AgentConfig> loaded = options.load_config();
      if (!loaded.ok())
        return spdlog::error("the configuration stays as it was: {}",
                             std::string(loaded.status().message()));
      next = *std::move(loaded);
    }
    server.Shutdown();
  }));

  // malloc_trim cannot shrink another thread's arena.
  mallopt(M_ARENA_MAX, 1);
  RETURN_IF_ERROR(outputs.Start());
  // Listening first lets supervisors queue while the sensor loads.
  ASSIGN_OR_RETURN(Fd listener, ListenForSupervisors(state));
  const absl::Cleanup remove_socket = [&state] { RemoveControlSocket(state); };

  RETURN_IF_ERROR(server.Start(std::move(listener)));
  std::unique_ptr<StatusServer> status;
  if (!config.metrics.empty()) {
    ASSIGN_OR_RETURN(
        status, StatusServer::Start(config.metrics, std::bind_front(StatusPage, std::cref(state),
                                                                    std::ref(metrics))));
  }
  // One that comes and goes would serve a user only now and then.
  if (!on_demand) RETURN_IF_ERROR(service.Serve(config.admit, *loop));
  // Loading leaves the kernel's whole type information behind as free memory.
  malloc_trim(0);
  UnmapStartupPages();
  if (!on_demand) spdlog::info("the agent is serving {}", state.path());
  options.on_ready();
  NotifySystemd("READY=1");
  loop->Run();
  if (!next && server.has_retired_key()) next = config;
  return stops ? std::nullopt : next;
}

}  // namespace

absl::Status RunAgent(const StateFolder& state, const AgentOptions& options) {
  TuneProcess();
  ASSIGN_OR_RETURN(std::optional<AgentConfig> config, options.load_config());
  RETURN_IF_ERROR(state.Prepare());
  ServiceListener service(state);
  for (std::optional<AgentConfig> working; config;) {
    absl::StatusOr<std::optional<AgentConfig>> next = ServeUnder(*config, state, options, service);
    if (next.ok()) {
      working = std::exchange(config, *std::move(next));
      continue;
    }
    if (!working) return next.status();
    spdlog::error("the configuration stays as it was: {}", std::string(next.status().message()));
    config = std::exchange(working, std::nullopt);
  }
  return absl::OkStatus();
}

absl::Status CheckAgentConfig(const AgentConfig& config) {
  RETURN_IF_ERROR(Admission(config.admit).status());
  if (!config.metrics.empty()) RETURN_IF_ERROR(StatusServer::CheckAddress(config.metrics));
  return config.containers ? CheckPolicyFolder(config) : absl::OkStatus();
}

}  // namespace picket
