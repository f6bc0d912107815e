#include "sm/smp/sweep_context.h"

#include "absl/strings/str_cat.h"

namespace weft::sm {

void SweepContext::Fail(PortRef ref, absl::string_view action, const absl::Status& status) const {
  faults.Add(absl::StrCat(action, " of ", subnet.Describe(ref), ": ", status.message()));
}

}  // namespace weft::sm
