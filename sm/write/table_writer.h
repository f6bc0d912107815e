// Brings the switches' linear forwarding tables into line with the picture.
#pragma once

#include <memory>

#include "sm/ledger/late_writes.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// Puts into Node::unconfirmed_blocks those that differ from `written`, the last picture that we
// wrote. With none, or for a switch that has since been reset or had another master, that is all of
// them. Those that `late` doubts are added. It sends nothing.
void FindStaleBlocks(const SweepContext& context, const Subnet* written, LateWrites& late);

// Writes LinearFDBTop. It comes before all else on a switch, since a reset takes it back to 0 and
// so shows that what followed is lost.
std::unique_ptr<Job> MakeTopWriter(const SweepContext& context);

// Writes the unconfirmed blocks. What fails stays so, for the next sweep. Each that is confirmed
// also goes into `published`, which may be null, so that the SA follows what the switches hold.
std::unique_ptr<Job> MakeBlockWriter(const SweepContext& context, Subnet* published,
                                     LateWrites& late);

// Withholds the ports of each switch that has Armed ports and has been reset since its tables were
// written. After a later reset they are in Init, and refuse to become Active.
std::unique_ptr<Job> MakeResetCheck(const SweepContext& context);

}  // namespace weft::sm
