// Reads back some of what a master has written, a share in each light sweep. A Set that is held up
// on its way, ours or that of an SM that has since died, can undo a newer one at any later time,
// and no trap tells of that.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "sm/smp/smp_window.h"
#include "sm/subnet.h"

namespace weft::sm {

// Reads the addresses of end ports and, `with_tables`, the blocks of forwarding tables. It starts
// at `cursor` in that round and moves it on. What differs is marked in `subnet` as not confirmed,
// and described in `change`. The arguments must outlive the job.
std::unique_ptr<Job> MakeAudit(SmpWindow& smps, Subnet& subnet, bool with_tables, size_t& cursor,
                               std::string& change);

}  // namespace weft::sm
