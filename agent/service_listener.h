// Takes the connections of users without sudo. The agent reads nothing from them.
#ifndef PICKET_AGENT_SERVICE_LISTENER_H_
#define PICKET_AGENT_SERVICE_LISTENER_H_

#include "agent/api/admission.h"
#include "base/event_loop.h"

namespace picket {

// It outlasts a reload, so that callers wait meanwhile.
class ServiceListener {
 public:
  explicit ServiceListener(const StateFolder& state) : state_(state) {}
  ServiceListener(const ServiceListener&) = delete;
  ~ServiceListener() { Close(); }

  // Listens while `loop` lasts, if the configuration admits anyone. The caller must hold the
  // agent's lock.
  absl::Status Serve(const AdmitConfig& config, EventLoop& loop);

 private:
  void Close();
  void Accept(const Admission& admission) const;

  const StateFolder& state_;
  Fd listener_;
};

}  // namespace picket

#endif  // PICKET_AGENT_SERVICE_LISTENER_H_
