// What the jobs of one heavy sweep share. All that it refers to must outlive them.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sm/config/options.h"
#include "sm/smp/fault_log.h"
#include "sm/smp/smp_window.h"
#include "sm/subnet.h"

namespace weft::sm {

struct SweepContext {
  // Logs that `action`, such as "Get(PortInfo)", went wrong at a port.
  void Fail(PortRef ref, absl::string_view action, const absl::Status& status) const;

  const Options& options;
  SmpWindow& smps;
  FaultLog& faults;
  Subnet& subnet;  // The picture that this sweep makes.
};

}  // namespace weft::sm
