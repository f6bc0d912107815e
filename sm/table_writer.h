// Brings the switches' linear forwarding tables into line with the picture.
#pragma once

#include <memory>

#include "sm/smp_window.h"
#include "sm/subnet.h"
#include "sm/sweep_context.h"

namespace weft::sm {

// Writes LinearFDBTop and the blocks that differ from those of `written`, the last picture that we
// wrote. With none, or for a switch that has since been reset or had another master, it writes all.
// What fails is left in Node::unconfirmed_blocks for the next sweep.
std::unique_ptr<Job> MakeTableWriter(const SweepContext& context, const Subnet* written);

}  // namespace weft::sm
