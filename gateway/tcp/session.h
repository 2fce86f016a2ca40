// One TCP connection through the gateway.
#ifndef PICKET_GATEWAY_TCP_SESSION_H_
#define PICKET_GATEWAY_TCP_SESSION_H_

#include <memory>
#include <set>

#include "gateway/http/redactor.h"
#include "gateway/http/secrets.h"
#include "gateway/model/model_state.h"
#include "gateway/tcp/connection_policy.h"
#include "gateway/tcp/stream.h"

namespace picket {

class Session;
class TlsInterceptor;

// Is thrown when a write to the outer side fails.
struct HostStoppedReading : std::exception {};

// What a gateway's sessions share.
struct GatewayContext {
  asio::io_context& io;
  const GatewayPlan& plan;
  Judge& judge;
  std::function<TlsInterceptor&()> tls;
  // Tells the user of a failure that is no violation.
  std::function<void(const std::string&)> tell;
  // Returns a connection to another sandbox, or an invalid descriptor where that is not running.
  std::function<Fd(const std::string& peer, uint16_t port)> dial_peer;
  std::set<Session*> sessions;
  // The texts that are redacted from every reply that the gateway reads.
  std::vector<std::string> echoes = RedactedFormsOf(plan.secrets);
  ModelState models{plan.models, plan.secrets};
};

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(GatewayContext& shared, const pk_ticket& ticket, bool inbound);
  // Writes the `close` record.
  ~Session();

  // Keeps the session until the task ends. If the task fails, both sides are reset.
  void Run(Task<> task);

  // Send writes to the host, and Deliver to the workload. All bytes pass through these, except
  // those that Pump splices.
  Task<> Send(absl::string_view bytes);
  Task<> Deliver(absl::string_view bytes);
  // Counts bytes that are about to leave. Throws if the policy or the upload limit forbids them.
  void CheckUpload(uint64_t bytes);
  // Reports a placeholder in a body, or in a protocol that the gateway does not read.
  void Scan(absl::string_view bytes);

  // Each passes on the end of its direction.
  Task<> EndUpload();
  Task<> EndDownload();

  void Abort(const std::string& why);
  void Close();
  // Whether all that the workload sent has reached the other side.
  bool Flushed();

  GatewayContext& context;
  ConnectionPolicy policy;
  SecretInjector secrets;
  Stream inner;  // towards the workload
  Stream outer;
  const Proxy* forwarding_proxy = nullptr;  // is handed whole requests
  bool downloading = false;                 // some task reads `outer`, or will
  bool scans = true;
  // TLS that is opened only to record a model denies no more than if it were not opened.
  bool passes_placeholders = false;
  std::string error;

 private:
  bool upload_ended_ = false;
  bool download_ended_ = false;
  bool send_failed_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_SESSION_H_
