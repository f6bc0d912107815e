// Makes a call on each ID that a statement names.
#pragma once

#include <functional>

#include "scenarios/statements/statements.h"

namespace weft::scenarios {

// The Application has its endpoint.
using IdCall = std::function<absl::Status(Application&)>;

// The statement's next word.
IdSelector ReadId(Arguments& arguments);

// Stops at the first error. A `*` passes over the IDs that are gone.
absl::Status CallEach(const IdSelector& id, const IdCall& call);
Step OnId(IdSelector id, IdCall call);

}  // namespace weft::scenarios
