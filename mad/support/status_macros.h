// Early returns for absl::Status and absl::StatusOr, which Abseil itself does not ship.
#pragma once

#include <utility>

#include "absl/status/status.h"

#define WEFT_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status weft_status = (expression); !weft_status.ok()) return weft_status; \
  } while (false)

// `target` is a variable or a declaration: WEFT_ASSIGN_OR_RETURN(const Lid lid, ParseLid(text));
#define WEFT_ASSIGN_OR_RETURN(target, expression) \
  WEFT_ASSIGN_OR_RETURN_AS(WEFT_CONCAT(weft_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define WEFT_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define WEFT_CONCAT(a, b) WEFT_CONCAT_EXPANDED(a, b)
#define WEFT_CONCAT_EXPANDED(a, b) a##b
