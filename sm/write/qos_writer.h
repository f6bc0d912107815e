// Writes SL-to-VL and VL arbitration tables, if QoS is on or the routes need several lanes.
#pragma once

#include <memory>

#include "sm/smp/port_job.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

// Sends only the tables that differ from those in the picture.
std::unique_ptr<Job> MakeQosWriter(const SweepContext& context, PortStage stage);

}  // namespace weft::sm
