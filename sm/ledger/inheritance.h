// What a new picture may take over from the last one, so that it need not be written again.
#pragma once

#include "sm/subnet.h"

namespace weft::sm {

// The switch as it is in `written`, if all signs are that it still holds those tables: it has not
// been reset, and has had no other master. `written` may be null, and `node` is one of `subnet`,
// whose LIDs must be assigned.
const Node* FindUntouchedSwitch(const Subnet* written, const Subnet& subnet, const Node& node);

// Copies enrolment, port tables and multicast tables to where they are still in force.
void Inherit(const Subnet& written, Subnet& subnet);

// An SMP goes where its path leads, so if cables were moved while `written` was being written, some
// went to another port than was meant. This marks both as not enrolled, wherever a path of
// `written` ends elsewhere in `subnet`.
void DoubtRecabledPorts(const Subnet& subnet, Subnet& written);

}  // namespace weft::sm
