// The folder of one step: `raw`, which it writes to, `sealed`, and the note by which it is reused.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_FOLDER_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_FOLDER_H_

#include <string>

#include "base/json.h"

namespace picket {

class StepFolder {
 public:
  // `pipeline` is the folder of all steps' folders.
  StepFolder(const std::string& pipeline, const std::string& step)
      : path_(pipeline + "/steps/" + step) {}

  const std::string& path() const { return path_; }
  std::string raw() const { return path_ + "/raw"; }
  std::string sealed() const { return path_ + "/sealed"; }

  // As those of StepExecutor.
  Json FindNote() const;
  void Finish(const Json& note) const;

 private:
  std::string path_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_FOLDER_H_
