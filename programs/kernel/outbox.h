// Writes to a socket without ever waiting for its reader.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "programs/time/pacer.h"

namespace weft::programs {

// The caller bounds it, by backlog(). If the reader has gone, what is written is thrown away.
class Outbox {
 public:
  // `pacer` and `socket` must outlive it. `on_drained` runs, in a step of the pacer's, when a
  // backlog has gone; it may destroy the Outbox.
  Outbox(Pacer& pacer, int socket, std::function<void()> on_drained = nullptr)
      : pacer_(pacer), socket_(socket), on_drained_(std::move(on_drained)) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  void Write(absl::string_view bytes) {
    Add(bytes);
    Send();
  }
  // The two halves of Write.
  void Add(absl::string_view bytes) { buffer_.append(bytes.data(), bytes.size()); }
  void Send();
  size_t backlog() const { return buffer_.size() - written_; }

 private:
  void Flush();

  Pacer& pacer_;
  const int socket_;
  const std::function<void()> on_drained_;
  std::string buffer_;
  size_t written_ = 0;
  Handle writable_;
};

}  // namespace weft::programs
