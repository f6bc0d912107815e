// Brings the switches' linear forwarding tables into line with the picture.
#pragma once

#include <memory>

#include "sm/ledger/write_ledger.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// Cuts each planned table down to what its switch can hold, which is a fault. It sends nothing.
void FitTablesToSwitches(const SweepContext& context);

// Writes LinearFDBTop. It comes before all else on a switch, since a reset takes it back to 0 and
// so shows that what followed is lost.
std::unique_ptr<Job> MakeTopWriter(const SweepContext& context);

// Writes the unconfirmed blocks. What fails stays so, for the next sweep. Each that is confirmed
// also goes into `published`, which may be null, so that the SA follows what the switches hold.
std::unique_ptr<Job> MakeBlockWriter(const SweepContext& context, Subnet* published,
                                     WriteLedger& ledger);

// Asks each switch that has Armed ports what has happened to it during the sweep. If it was reset,
// its ports are held in Armed; after a later reset they are in Init, and refuse to become Active.
// If a link has changed, that is a fault, since a switch that had no LID then has sent no trap.
std::unique_ptr<Job> MakeResetCheck(const SweepContext& context);

}  // namespace weft::sm
