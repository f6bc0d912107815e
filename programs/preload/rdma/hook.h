// How this library stands in for functions of libc and libibverbs.
//
// It is loaded into every process that runs on the fabric, so a hook costs next to nothing unless
// its arguments concern RDMA, and then calls the function that it hides.
#pragma once

#include <dlfcn.h>

#include <atomic>

// Begins the definition of the exported function `name`, which is Hook_name to C++, so that it need
// not agree with the attributes that each version of libc's headers gives it.
#define WEFT_HOOK(Result, name, parameters)                                                       \
  extern "C" __attribute__((visibility("default"))) Result Hook_##name parameters __asm__(#name); \
  extern "C" Result Hook_##name parameters

// The function that the hook `name` hides.
#define WEFT_NEXT(name) ::weft::dropin::NextFunction<Hook_##name>(#name)

namespace weft::dropin {

// It takes no lock, since a hook may run in a signal handler or before any constructor.
template <auto kHook>
decltype(kHook) NextFunction(const char* name) {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(kHook)>(next.load());
}

}  // namespace weft::dropin
