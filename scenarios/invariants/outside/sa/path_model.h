// The paths that the switches' tables, the ports' keys and the QoS policy really allow.
#pragma once

#include "scenarios/invariants/outside/sa/model_answer.h"

namespace weft::scenarios::reference {

// REQUIRES: it names no multicast DGID.
ModelAnswer ModelPaths(const Question& question);
ModelAnswer ModelMultiPaths(const Question& question);

}  // namespace weft::scenarios::reference
