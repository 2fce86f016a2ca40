// The names under which Picket's resources and pipelines' pods appear in a cluster.
#ifndef PICKET_POLICY_KUBERNETES_NAMES_H_
#define PICKET_POLICY_KUBERNETES_NAMES_H_

namespace picket {

inline constexpr const char* kResourceApiVersion = "picket.dev/v1";
// On the pod of a pipeline's step. Its value is the name of a PicketStep in that namespace.
inline constexpr const char* kStepLabel = "picket.dev/step";

}  // namespace picket

#endif  // PICKET_POLICY_KUBERNETES_NAMES_H_
