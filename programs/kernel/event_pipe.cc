#include "programs/kernel/event_pipe.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::programs {
namespace {

constexpr size_t kMostOverflow = size_t{1} << 20;

}  // namespace

std::unique_ptr<EventPipe> EventPipe::Create(Pacer& pacer, size_t record_size,
                                             umad::Descriptor& read_end,
                                             std::function<void()> on_closed) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return nullptr;
  read_end = umad::Descriptor(ends[0]);
  fcntl(ends[1], F_SETFL, O_NONBLOCK);
  std::unique_ptr<EventPipe> pipe(new EventPipe(pacer, record_size, umad::Descriptor(ends[1])));
  pipe->closed_ = pacer.Watch(ends[1], 0, [self = pipe.get(), on_closed = std::move(on_closed)] {
    self->closed_.Release();
    on_closed();
  });
  return pipe;
}

bool EventPipe::is_closed() const {
  pollfd state{write_end_.get()};
  return poll(&state, 1, 0) > 0;
}

bool EventPipe::Write(absl::string_view record) {
  if (overflow_.size() >= kMostOverflow) return false;
  overflow_.emplace_back(record);
  if (!writable_.held()) Flush();
  return true;
}

// A write to a pipe as short as a record goes whole or not at all.
void EventPipe::Flush() {
  for (; !overflow_.empty(); overflow_.pop_front()) {
    if (write(write_end_.get(), overflow_.front().data(), record_size_) < 0 && errno == EAGAIN) {
      if (!writable_.held())
        writable_ = pacer_.Watch(write_end_.get(), POLLOUT, [this] { Flush(); });
      return;
    }
  }
  writable_.Release();
}

size_t EventPipe::Withdraw(absl::FunctionRef<bool(absl::string_view)> is_chosen) {
  int unread = 0;
  if (ioctl(write_end_.get(), FIONREAD, &unread) == 0 && unread > 0) {
    // Were we to keep a read end, we would never hear that the program has closed its own.
    const std::string path = absl::StrCat("/proc/self/fd/", write_end_.get());
    const umad::Descriptor read_end(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string bytes(unread, '\0');
    bytes.resize(std::max<ssize_t>(read(read_end.get(), bytes.data(), bytes.size()), 0));
    for (size_t end = bytes.size(); end >= record_size_; end -= record_size_) {
      overflow_.push_front(bytes.substr(end - record_size_, record_size_));
    }
  }
  const size_t count =
      std::erase_if(overflow_, [&](const std::string& record) { return is_chosen(record); });
  Flush();
  return count;
}

}  // namespace weft::programs
