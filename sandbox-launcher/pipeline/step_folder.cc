#include "sandbox-launcher/pipeline/step_folder.h"

#include "base/files.h"
#include "sandbox-launcher/pipeline/seal.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

Json StepFolder::FindNote() const {
  Json note = Json::parse(ReadFile(path_ + "/done.json").value_or(""), nullptr, false);
  const std::string digest = TextOf(FieldOf(FieldOf(note, "result"), "output"), "digest");
  return !digest.empty() && DigestOfOutput(sealed()).value_or("") == digest ? note : Json();
}

void StepFolder::Finish(const Json& note) const {
  RemoveTree(note.is_null() ? path_ : raw()).IgnoreError();
  // Without the note, --resume only does the step again.
  if (!note.is_null()) ReplaceFile(path_ + "/done.json", ToLine(note), 0644).IgnoreError();
}

}  // namespace picket
