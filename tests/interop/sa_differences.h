// The ways in which our SA may answer otherwise than OpenSM's. Each is a row of the table in
// docs/sa.md, which gives the reason.
#pragma once

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tests/interop/sa_exchange.h"

namespace weft::test {

struct SaDifference {
  absl::string_view row;  // The first cell of its row in the docs.
  // Rewrites the two answers so that they no longer differ in this one way, and in no other.
  void (*erase)(SaExchange& exchange);
};

absl::Span<const SaDifference> AllowedSaDifferences();

// Whether a field of a subnet's record shows a choice or a counter of the SM, not of its SA.
bool DependsOnTheSm(mad::AttributeId id, absl::string_view field);

}  // namespace weft::test
