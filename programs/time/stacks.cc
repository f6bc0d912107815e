#include "programs/time/stacks.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

absl::string_view LastPartOf(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

bool IsOurLibrary(absl::string_view path) { return absl::StrContains(path, "/lib/weft/"); }

bool IsRuntimeLibrary(absl::string_view path) {
  return IsOurLibrary(path) ||
         std::ranges::any_of(
             std::array{"libc.", "libstdc++.", "libgcc_s.", "libasan.", "libubsan."},
             [&](const char* name) { return absl::StartsWith(LastPartOf(path), name); });
}

std::string Demangled(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      absl::StartsWith(symbol, "_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                     : nullptr,
      std::free);
  const absl::string_view text = name ? name.get() : symbol;
  return std::string(text.substr(0, text.find('@')));
}

std::string WhatItDoes(const lockstep::Stack& stack, int first_id) {
  using lockstep::Waiting;
  switch (stack.waiting) {
    case Waiting::kMutex:
    case Waiting::kOrphanedMutex:
      return absl::StrCat("waits for a mutex that thread ", stack.mutex_owner - first_id + 1,
                          stack.waiting == Waiting::kMutex ? " holds" : " held when it ended");
    case Waiting::kFutex:
      return "waits for another thread";
    case Waiting::kDescriptors:
      return "waits for a descriptor";
    case Waiting::kSleep:
      return "sleeps";
    case Waiting::kSignal:
      return "waits for a signal";
    case Waiting::kPolling:
      return "polls";
    default:
      return "runs";
  }
}

void AddFrame(Dwfl* session, uint64_t address, bool may_be_place, StackText& text) {
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  if (module == nullptr) {
    absl::StrAppendFormat(&text.details, "\n    %#x", address);
    return;
  }
  Dwarf_Addr start = 0;
  const absl::string_view path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  const char* symbol = dwfl_module_addrname(module, address);
  if (IsOurLibrary(path) && (symbol == nullptr || absl::StartsWith(symbol, "_Z"))) return;
  const std::string function = symbol == nullptr ? "??" : Printable(Demangled(symbol));
  int line = 0;
  const char* source =
      dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line, nullptr, nullptr, nullptr);
  absl::StrAppend(&text.details, "\n    ", function, " (",
                  source != nullptr
                      ? absl::StrCat(Printable(LastPartOf(source)), ":", line)
                      : absl::StrFormat("%s+%#x", Printable(LastPartOf(path)), address - start),
                  ")");
  if (may_be_place && text.place.empty() && symbol != nullptr && !IsRuntimeLibrary(path)) {
    text.place = " in " + function;
  }
}

}  // namespace

StackText DescribeStacks(Process& process) {
  // Debug files are sought on this machine only, never from a server.
  static constexpr Dwfl_Callbacks kCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&kCallbacks), dwfl_end);
  dwfl_linux_proc_report(session.get(), process.pid());
  dwfl_report_end(session.get(), nullptr, nullptr);
  const lockstep::Baton& baton = process.baton();
  StackText text;
  for (const lockstep::Stack& stack : absl::MakeSpan(baton.stacks).subspan(0, baton.stack_count)) {
    absl::StrAppend(&text.details, "\n  thread ", stack.thread - baton.process_id + 1, " ",
                    WhatItDoes(stack, baton.process_id));
    for (const uint64_t address : absl::MakeSpan(stack.frames).subspan(0, stack.depth)) {
      AddFrame(session.get(), address, &stack == baton.stacks.data(), text);
    }
  }
  return text;
}

std::vector<std::string> LoadedFiles(const Process& process) {
  std::ifstream maps(absl::StrCat("/proc/", process.pid(), "/maps"));
  std::set<std::string> files;
  for (std::string line; std::getline(maps, line);) {
    const size_t path = line.find('/');
    if (path != std::string::npos && absl::StrContains(line, " r-xp ") && !IsOurLibrary(line)) {
      files.insert(line.substr(path));
    }
  }
  return {files.begin(), files.end()};
}

std::string SystemCallName(int number) {
  static const auto& names = *new std::map<int, const char*>{
#include "programs/time/system_call_names.inc"
  };
  const auto found = names.find(number);
  return found == names.end() ? absl::StrCat("system call ", number) : found->second;
}

}  // namespace weft::programs
