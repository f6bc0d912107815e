#include "programs/kernel/outbox.h"

#include <sys/socket.h>

#include <cerrno>

namespace weft::programs {

void Outbox::Send() {
  if (writable_.held()) return;
  Flush();
  if (backlog() == 0) return;
  writable_ = pacer_.Watch(socket_, POLLOUT, [this, on_drained = on_drained_] {
    Flush();
    if (backlog() != 0) return;
    writable_.Release();
    if (on_drained) on_drained();
  });
}

void Outbox::Flush() {
  const ssize_t count = send(socket_, &buffer_[written_], backlog(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) return;
  written_ = count < 0 ? buffer_.size() : written_ + count;
  if (written_ >= backlog()) buffer_ = buffer_.substr(std::exchange(written_, 0));
}

}  // namespace weft::programs
