// Writes the P_Key tables of end ports, and of the switch ports that police them.
#pragma once

#include <memory>

#include "sm/plan/partition_map.h"
#include "sm/smp/port_job.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

// Sets Port::enforces_p_keys on each switch port in front of an adapter, if there are partitions to
// keep apart and the switch can do it. It sends nothing.
void PlanEnforcement(const SweepContext& context, const PartitionMap& partitions);

// Leaves alone a port whose Port::p_keys are right. One that cannot be written is withheld, unless
// all ports are in one partition anyway. `partitions` must outlive the job.
std::unique_ptr<Job> MakePKeyWriter(const SweepContext& context, const PartitionMap& partitions,
                                    PortStage stage);

}  // namespace weft::sm
