// Assertions about our own state, left on in every build. Never use one on a value that came from
// the wire or from a user's file.
#pragma once

namespace weft {

// Prints "FILE:LINE: check failed: WHAT (CONDITION)" and aborts.
[[noreturn]] void CheckFailed(const char* file, int line, const char* condition, const char* what);

}  // namespace weft

// `what` states the rule that holds, as in "a freed comm ID was allocated".
#define WEFT_CHECK(condition, what)                  \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? static_cast<void>(0)                        \
       : ::weft::CheckFailed(__FILE__, __LINE__, #condition, what))
