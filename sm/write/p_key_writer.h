// Writes the P_Key tables of end ports, and of the switch ports that enforce their partitions.
#pragma once

#include <memory>

#include "sm/plan/partition_map.h"
#include "sm/smp/port_job.h"
#include "sm/smp/sweep_context.h"
#include "sm/write/p_key_history.h"

namespace weft::sm {

// Sets Port::enforces_p_keys on each switch port in front of an adapter, if the switch can do it
// and there are partitions to keep apart, or if the port enforces already. It sends nothing.
void PlanEnforcement(const SweepContext& context, const PartitionMap& partitions);

// Leaves alone a port whose Port::p_keys are right. One that cannot be written is held in Armed,
// unless all ports are in one partition anyway. `partitions` and `history` must outlive the job.
std::unique_ptr<Job> MakePKeyWriter(const SweepContext& context, const PartitionMap& partitions,
                                    PortStage stage, PKeyHistory* history = nullptr);

}  // namespace weft::sm
