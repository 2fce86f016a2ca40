// The agent's HTTP client. It loads libcurl at run time, because linking that library would slow
// the start of every command.
#ifndef PICKET_AGENT_HTTP_CLIENT_H_
#define PICKET_AGENT_HTTP_CLIENT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/api/config.h"
#include "base/status.h"

namespace picket {

class HttpClient {
 public:
  struct Request {
    std::string url;
    std::vector<std::string> headers;  // each as "Name: value"
    std::optional<std::string> body;   // with a body the request is a POST, and otherwise a GET
    absl::Duration timeout;
    // The authorities to trust. Where it is empty, the environment chooses them, as it does for the
    // curl command.
    std::string ca_file;
    std::string cert_file;  // this and the next are the client's own
    std::string key_file;
    bool is_direct = false;          // whatever proxy the environment names
    std::string method;              // in place of GET or POST
    size_t longest_body = 64 << 10;  // that the result keeps
  };

  struct Result {
    // An error if the transfer failed or the status is 400 or above. It never quotes the URL's
    // path, which may be a secret.
    absl::Status outcome;
    long status = 0;             // 0 where no response came
    absl::Duration retry_after;  // what the Retry-After header asks for, up to five minutes
    std::string body;            // its start, unless a sink has taken it

    // Whether the request failed for a reason that may go away by itself.
    bool IsTransient() const {
      return !outcome.ok() && (status < 400 || status == 408 || status == 429 || status >= 500);
    }
  };

  // Takes each piece of a successful response's body, and returns false to abandon the request.
  using BodySink = std::function<bool(absl::string_view)>;

  // Loads libcurl if the configuration needs it. Fails, saying what to install, if it is missing.
  static absl::Status LoadFor(const AgentConfig& config);

  // Waits for the whole response, so it must not be called on the main loop's thread. Leaves
  // SIGPIPE blocked in the calling thread.
  static Result Fetch(const Request& request, const BodySink& on_body = nullptr);
};

}  // namespace picket

#endif  // PICKET_AGENT_HTTP_CLIENT_H_
