#include "agent/api/admission.h"

#include <absl/strings/numbers.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.h"
#include "policy/parse/quantity.h"

namespace picket {

absl::StatusOr<AdmitConfig> ParseAdmit(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("admit", {"users", "groups", "sandboxes"}));
  AdmitConfig config;
  for (const auto& [key, given] : node.entries) {
    if (key->text == "sandboxes") {
      ASSIGN_OR_RETURN(const std::string text, given->Text(key->text));
      ASSIGN_OR_RETURN(config.sandboxes, given->where.Place(ParseCount(text, 1, PK_MAX_SANDBOXES)));
      continue;
    }
    for (const Yaml* item : given->AsList()) {
      ASSIGN_OR_RETURN(std::string name, item->Text("an entry of " + key->text));
      (key->text == "users" ? config.users : config.groups)
          .push_back({std::move(name), item->where});
    }
  }
  if (!config.admits_anyone()) return node.where.Error("admit needs users or groups");
  return config;
}

Admission::Admission(const AdmitConfig& config) {
  for (const Value& user : config.users) {
    const passwd* account = getpwnam(user.text.c_str());
    if (uid_t uid = account != nullptr ? account->pw_uid : 0;
        account != nullptr || absl::SimpleAtoi(user.text, &uid))
      users_.insert(uid);
    else
      status_.Update(user.where.Error("this host has no user ", Quoted(user.text)));
  }
  for (const Value& name : config.groups) {
    const group* found = getgrnam(name.text.c_str());
    if (gid_t gid = found != nullptr ? found->gr_gid : 0;
        found != nullptr || absl::SimpleAtoi(name.text, &gid))
      groups_.insert(gid);
    else
      status_.Update(name.where.Error("this host has no group ", Quoted(name.text)));
  }
}

bool Admission::Admits(const SocketPeer& peer) const {
  const auto is_admitted = [this](gid_t gid) { return groups_.contains(gid); };
  return users_.contains(peer.uid) || is_admitted(peer.gid) ||
         std::ranges::any_of(peer.groups, is_admitted);
}

}  // namespace picket
