// `picket api`: the JSON interface. One process serves one request.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <array>
#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/narrate.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/api_exec.h"
#include "cli/session.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/sessions/copy.h"

namespace picket {
namespace {

// docs/api.md describes each request.
struct ApiCreate {
  static constexpr const char* kOp = "create";
  std::optional<Json> options;
  PICKET_FIELDS(options)
};

struct ApiExec {
  static constexpr const char* kOp = "exec";
  std::string sandbox;
  std::vector<std::string> args;
  std::optional<std::string> cwd;
  std::optional<std::vector<std::string>> env;
  std::optional<std::string> timeout;
  std::optional<bool> input;
  PICKET_FIELDS(sandbox, args, cwd, env, timeout, input)
};

struct ApiCopyIn {
  static constexpr const char* kOp = "copy_in";
  std::string sandbox;
  std::string source;
  std::string destination;
  PICKET_FIELDS(sandbox, source, destination)
};

struct ApiCopyOut : ApiCopyIn {
  static constexpr const char* kOp = "copy_out";
};

struct ApiViolations {
  static constexpr const char* kOp = "violations";
  std::string sandbox;
  PICKET_FIELDS(sandbox)
};

struct ApiEnd : ApiViolations {
  static constexpr const char* kOp = "end";
};

using ApiRequest = std::variant<ApiCreate, ApiExec, ApiCopyIn, ApiCopyOut, ApiViolations, ApiEnd>;

// A byte at a time, since what follows the line is a command's input.
absl::StatusOr<std::string> ReadRequestLine() {
  constexpr size_t kLongestRequest = 1 << 20;
  std::string line;
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n'; line += byte) {
    if (line.size() == kLongestRequest)
      return Error("the request is longer than the limit of 1MiB");
  }
  return line;
}

absl::StatusOr<ApiRequest> ReadRequest() {
  ASSIGN_OR_RETURN(const std::string line, ReadRequestLine());
  const Json json = FromLine(line);
  if (!json.is_object()) return Error("the first line of stdin must be one JSON object");
  if (FieldOf(json, "version") != kApiVersion)
    return Error("the request needs \"version\": ", kApiVersion,
                 ", the one that this Picket speaks");
  absl::StatusOr<ApiRequest> request = Decode<ApiRequest>(json);
  if (absl::IsUnimplemented(request.status()))
    return Error("unknown op ", Quoted(TextOf(json, "op")));
  RETURN_IF_ERROR(request.status());
  const Json understood = Encode(*request);
  for (const auto& [key, value] : json.items()) {
    if (key != "version" && !value.is_null() && !understood.contains(key) &&
        !understood.contains(std::string(absl::StripSuffix(key, "_base64"))))
      return Error("unknown field ", Quoted(key));
  }
  return request;
}

// The reason of each rule that a trail's policy has.
std::map<std::string, std::string> ReasonsIn(const StartRecord& start) {
  std::map<std::string, std::string> reasons;
  for (const Json& rule : FieldOf(start.policy, "rules"))
    reasons[TextOf(rule, "id")] = TextOf(rule, "reason");
  return reasons;
}

class Api {
 public:
  explicit Api(const Caller& caller) : caller_(caller) {}

  absl::Status operator()(const ApiCreate& request) const {
    std::vector<std::string> command = {"picket", "create"};
    const Json options = request.options.value_or(Json::object());
    if (!options.is_object()) return Error("options must be an object");
    for (const auto& [name, given] : options.items()) {
      const std::string flag = "--" + absl::StrReplaceAll(name, {{"_", "-"}});
      if (flag == "--help") return Error("help is no option of a sandbox's");
      for (const Json& value : given.is_array() ? given : Json::array({given})) {
        if (value.is_structured())
          return Error("the option ", Quoted(name), " must be a text, a number, true or a list");
        if (value.is_null() || value == false) continue;
        command.push_back(flag);
        if (value != true)
          command.push_back(value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
    return Create(command);
  }

  absl::Status operator()(const ApiExec& request) const {
    to_sandbox::Exec exec{request.args, request.cwd.value_or(""),
                          request.env.value_or(std::vector<std::string>())};
    if (request.timeout) {
      ASSIGN_OR_RETURN(const absl::Duration limit, ParseDuration(*request.timeout));
      exec.timeout_ns = absl::ToInt64Nanoseconds(limit);
    }
    ASSIGN_OR_RETURN(SessionClient client, SessionClient::Connect(caller_, request.sandbox));
    return EmitCommand(client, std::move(exec), request.input.value_or(false));
  }

  absl::Status operator()(const ApiCopyIn& request) const {
    return Copy(request.sandbox,
                {CopyRequest::Direction::kIn, request.source, request.destination});
  }

  absl::Status operator()(const ApiCopyOut& request) const {
    return Copy(request.sandbox,
                {CopyRequest::Direction::kOut, request.destination, request.source});
  }

  absl::Status operator()(const ApiViolations& request) const {
    ASSIGN_OR_RETURN(const std::vector<std::string> trails,
                     caller_.state.FindTrails(request.sandbox));
    std::map<std::string, std::string> reasons;
    for (const std::string& trail : trails) {
      ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trail));
      RETURN_IF_ERROR(reader.ForEach([&reasons](const Record& record) {
        if (const auto* start = record.As<StartRecord>()) reasons = ReasonsIn(*start);
        if (record.Is<GapRecord>()) EmitEvent("notice", {{"message", NarrateSubject(record)}});
        if (!record.judgement().is_violation()) return absl::OkStatus();
        for (const absl::string_view id : record.judgement().rules) {
          const std::string rule(id);
          const NetworkFields* network = record.network();
          EmitEvent("violation", {{"rule", rule},
                                  {"verdict", std::string(record.judgement().verdict)},
                                  {"type", std::string(record.header().type)},
                                  {"action", NarrateAction(record)},
                                  {"reason", network != nullptr && !network->why.empty()
                                                 ? std::string(network->why)
                                                 : reasons[rule]},
                                  {"record", record.ToJson()}});
        }
        return absl::OkStatus();
      }));
    }
    EmitEvent("done");
    return absl::OkStatus();
  }

  absl::Status operator()(const ApiEnd& request) const {
    absl::StatusOr<SessionClient> client = SessionClient::Connect(caller_, request.sandbox);
    // Nothing answers it but the end of the connection.
    absl::Status ended = client.ok()
                             ? client->Call<from_sandbox::Exited>(to_sandbox::End{}).status()
                             : client.status();
    if (!absl::IsNotFound(ended) && !absl::IsUnavailable(ended)) return ended;
    ASSIGN_OR_RETURN(const Json result, ResultOf(request.sandbox));
    EmitEvent("ended", result);
    return absl::OkStatus();
  }

  // How the sandbox ended: the object of --result, and the reason of a rule that ended it.
  absl::StatusOr<Json> ResultOf(const std::string& sandbox) const {
    ASSIGN_OR_RETURN(const std::vector<std::string> trails, caller_.state.FindTrails(sandbox));
    ASSIGN_OR_RETURN(const RunResult result, ReadRunResult(trails.back()));
    Json described = ToJson(result);
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(trails.back()));
    if (Record first; result.rule && reader.Next(first).value_or(false) && first.Is<StartRecord>())
      described["rule_reason"] = ReasonsIn(*first.As<StartRecord>())[*result.rule];
    return described;
  }

 private:
  // In a child, since the command may go through sudo or the service, and prints for people.
  static absl::Status Create(const std::vector<std::string>& command) {
    ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDONLY));
    ASSIGN_OR_RETURN(const Fd output, MemoryFile("picket-output", ""));
    ASSIGN_OR_RETURN(const Fd errors, MemoryFile("picket-errors", ""));
    const absl::Status created = RunInChild([&] {
      RETURN_IF_ERROR(PrepareForExec(std::array{nothing.get(), output.get(), errors.get()}));
      return Exec("/proc/self/exe", command, OwnEnvironment());
    });
    const auto lines_of = [](const Fd& file) -> std::vector<std::string> {
      return absl::StrSplit(
          absl::StrReplaceAll(ReadFile(PathOfFd(file.get())).value_or(""), {{"picket: ", ""}}),
          '\n', absl::SkipEmpty());
    };
    const std::vector<std::string> said = lines_of(errors);
    const std::vector<std::string> id = lines_of(output);
    if (!created.ok() || id.size() != 1)
      return Error(said.empty() ? "the sandbox did not start" : absl::StrJoin(said, "; "));
    for (const std::string& line : said) EmitEvent("notice", {{"message", line}});
    EmitEvent("created", {{"sandbox", id[0]}});
    return absl::OkStatus();
  }

  absl::Status Copy(const std::string& sandbox, const CopyRequest& request) const {
    ASSIGN_OR_RETURN(SessionClient client, SessionClient::Connect(caller_, sandbox));
    ASSIGN_OR_RETURN(const CopyResult result, CopyFiles(client, request, EmitNotice));
    Json fields = ToJson(result.exit);
    fields["failures"] = result.failures;
    EmitEvent("copied", fields);
    return absl::OkStatus();
  }

  const Caller& caller_;
};

}  // namespace

int ApiCommand(const Invocation& invocation) {
  const absl::Status parsed =
      Options("api",
              "Read one JSON request from the first line of stdin, and write events as JSON lines. "
              "It is for programs, such as the Python SDK.")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  std::signal(SIGPIPE, SIG_IGN);
  const Api api(invocation.caller);
  const absl::StatusOr<ApiRequest> request = ReadRequest();
  const absl::Status served = request.ok() ? std::visit(api, *request) : request.status();
  if (served.ok()) return 0;
  Json error = {{"code", request.ok() ? "failed" : "bad_request"},
                {"message", std::string(served.message())}};
  const std::string sandbox = request.ok() ? TextOf(Encode(*request), "sandbox") : "";
  if (const absl::StatusOr<Json> result =
          sandbox.empty() ? absl::StatusOr<Json>(served) : api.ResultOf(sandbox);
      result.ok())
    error.update({{"code", "ended"}, {"result", *result}});
  EmitEvent("error", error);
  return kExitFinding;
}

}  // namespace picket
