#include "agent/containers/kubernetes/resource_watch.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace picket {

ResourceWatch::ResourceWatch(EventLoop& loop, const KubernetesConfig& config, Spec spec)
    : loop_(loop), config_(config), spec_(std::move(spec)) {
  List();
}

void ResourceWatch::Get(const std::string& verb, const std::string& query,
                        std::function<void(const Json&)> on_object) {
  const auto on_end = [this, verb](const HttpClient::Result& result) {
    const bool is_watch = verb == "watch";
    // 410 Gone says that the version is too old, which the next list mends.
    has_expired_ |= is_watch && result.status == 410;
    const bool worked = result.outcome.ok() || has_expired_;
    spec_.on_reachable(worked);
    if (worked)
      return loop_.After(absl::Milliseconds(is_watch ? 500 : 0),
                         [this] { std::exchange(has_expired_, false) ? List() : Watch(); });
    // The cluster may have been restored to a time before this version.
    if (!is_watch && (result.status == 410 || result.status == 504)) version_ = "0";
    spdlog::warn("cannot follow {}: {}", spec_.noun, std::string(result.outcome.message()));
    backoff_ = std::clamp(2 * backoff_, absl::Milliseconds(500), absl::Seconds(30));
    loop_.After(std::max(backoff_, result.retry_after), [this] { List(); });
  };
  auto request =
      ApiRequest::Start(loop_, config_,
                        {.path = absl::StrCat(spec_.path, query, "&resourceVersion=", version_),
                         .permission = absl::StrCat(verb, " ", spec_.noun),
                         .on_object = std::move(on_object),
                         .on_end = on_end});
  if (!request.ok()) return on_end({request.status()});
  request_ = *std::move(request);
}

void ResourceWatch::List() {
  Get("list", "&resourceVersionMatch=NotOlderThan", [this](const Json& list) {
    if (!list.contains("items")) return;
    version_ = TextOf(FieldOf(list, "metadata"), "resourceVersion", version_);
    has_listed_ = true;
    backoff_ = absl::ZeroDuration();
    spec_.on_list(list["items"]);
  });
}

void ResourceWatch::Watch() {
  Get("watch", "&watch=true&allowWatchBookmarks=true&timeoutSeconds=600",
      [this](const Json& event) {
        const std::string type = TextOf(event, "type");
        const Json& object = FieldOf(event, "object");
        // The server ends the watch after an error, such as a 410 within the stream.
        has_expired_ |= type == "ERROR";
        if (has_expired_) return;
        version_ = TextOf(FieldOf(object, "metadata"), "resourceVersion", version_);
        if (type == "ADDED" || type == "MODIFIED" || type == "DELETED")
          spec_.on_event(object, type == "DELETED");
      });
}

}  // namespace picket
