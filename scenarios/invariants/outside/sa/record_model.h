// The SA's records of nodes, ports, links and tables, as the devices really hold them.
#pragma once

#include <optional>

#include "scenarios/invariants/outside/sa/model_answer.h"

namespace weft::scenarios::reference {

// For a Get or GetTable. Nothing if it asks for another kind of record.
std::optional<ModelAnswer> ModelSubnetRecords(const Question& question);

ModelAnswer ModelClassPortInfo(const Question& question);

}  // namespace weft::scenarios::reference
