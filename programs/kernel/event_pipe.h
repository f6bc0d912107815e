// A pipe that carries events to a program, which can poll it and read it as the kernel's files.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "mad/umad/descriptor.h"
#include "programs/kernel/device_file.h"
#include "programs/time/pacer.h"

namespace weft::programs {

// Its records all have one size. REQUIRES: the process ignores SIGPIPE.
class EventPipe {
 public:
  // Sets `read_end`. Null, with errno set, if there is no pipe to be had. `on_closed` runs when the
  // last reader has gone, and may destroy the pipe. `pacer` must outlive it.
  static std::unique_ptr<EventPipe> Create(Pacer& pacer, size_t record_size,
                                           umad::Descriptor& read_end,
                                           std::function<void()> on_closed);

  FileId id() const { return IdOf(write_end_.get()); }
  // True a little before `on_closed` runs.
  bool is_closed() const;

  // Never waits. False if so many are unread that the record is dropped.
  bool Write(absl::string_view record);
  // Takes back the unread records that `is_chosen`, and returns their number.
  size_t Withdraw(absl::FunctionRef<bool(absl::string_view record)> is_chosen);

 private:
  EventPipe(Pacer& pacer, size_t record_size, umad::Descriptor write_end)
      : pacer_(pacer), record_size_(record_size), write_end_(std::move(write_end)) {}

  void Flush();

  Pacer& pacer_;
  const size_t record_size_;
  const umad::Descriptor write_end_;
  std::deque<std::string> overflow_;  // What the pipe has no room for yet.
  Handle writable_;
  Handle closed_;
};

}  // namespace weft::programs
