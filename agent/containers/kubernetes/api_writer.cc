#include "agent/containers/kubernetes/api_writer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace picket {

ApiWriter::ApiWriter(const Node& node, const KubernetesConfig& config)
    : node_(node), config_(config) {
  node_.metrics.CountDropped("kubernetes", 0);
}

void ApiWriter::Send(ApiRequest::Spec request, size_t most_waiting) {
  if (waiting_.size() >= most_waiting) return node_.metrics.CountDropped("kubernetes", 1);
  waiting_.push_back(std::move(request));
  if (waiting_.size() == 1) SendNext(0);
}

void ApiWriter::SendNext(int tries) {
  constexpr int kTries = 5;
  if (waiting_.empty()) return;
  ApiRequest::Spec next = waiting_.front();
  next.on_end = [this, tries](const HttpClient::Result& result) {
    // A 401 is worth another try, which reads the token again.
    if ((result.IsTransient() || result.status == 401) && tries + 1 < kTries)
      return node_.loop.After(std::max(result.retry_after, absl::Milliseconds(250 << tries)),
                              [this, tries] { SendNext(tries + 1); });
    if (!result.outcome.ok()) {
      spdlog::warn("cannot {}: {}", waiting_.front().permission,
                   std::string(result.outcome.message()));
      node_.metrics.CountDropped("kubernetes", 1);
    }
    waiting_.pop_front();
    SendNext(0);
  };
  auto request = ApiRequest::Start(node_.loop, config_, next);
  if (!request.ok()) return next.on_end({request.status()});
  sending_ = *std::move(request);
}

}  // namespace picket
