// Reads and writes, of every form.
#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <utility>

#include "programs/preload/time/call.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/machine.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/sockets.h"

namespace weft::lockstep {
namespace {

enum class Direction : uint8_t { kIn, kOut };

size_t SizeOf(const msghdr& message) {
  size_t size = 0;
  for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) size += part.iov_len;
  return size;
}

// What is left of the part of `message` in which byte `done` lies.
iovec PartAfter(const msghdr& message, size_t done) {
  const iovec* part = message.msg_iov;
  for (; done >= part->iov_len; ++part) done -= part->iov_len;
  return {static_cast<char*>(part->iov_base) + done, part->iov_len - done};
}

int64_t ReadSignal(int number, const iovec& part) {
  if (part.iov_len < sizeof(signalfd_siginfo)) return -EINVAL;
  const uint64_t signals = DescriptorOf(number).signals;
  const siginfo_t info = DequeueSignal(signals);
  if ((PendingSignals() & signals) == 0) DrainEventDescriptor(number);
  if (info.si_signo == 0) return -EAGAIN;
  *static_cast<signalfd_siginfo*>(part.iov_base) = {
      .ssi_signo = static_cast<uint32_t>(info.si_signo),
      .ssi_code = info.si_code,
      .ssi_pid = static_cast<uint32_t>(info.si_pid),
      .ssi_int = info.si_int};
  return sizeof(signalfd_siginfo);
}

int64_t TryOnce(int number, Direction direction, msghdr& message, int flags) {
  const bool is_in = direction == Direction::kIn;
  const Descriptor& descriptor = DescriptorOf(number);
  if (descriptor.kind == Kind::kSignals && is_in) return ReadSignal(number, *message.msg_iov);
  if (descriptor.kind == Kind::kSocket || descriptor.kind == Kind::kServer) {
    flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
    if (descriptor.family == 0)
      return Raw(is_in ? SYS_recvmsg : SYS_sendmsg, number, &message, flags);
    return is_in ? ReceiveFromNetwork(number, message, flags)
                 : SendToNetwork(number, message, flags);
  }
  // Nobody else runs, so nobody sees the flag.
  const int64_t mode = Raw(SYS_fcntl, number, F_GETFL);
  if ((mode & O_NONBLOCK) == 0) Raw(SYS_fcntl, number, F_SETFL, mode | O_NONBLOCK);
  const int64_t count =
      Raw(is_in ? SYS_readv : SYS_writev, number, message.msg_iov, message.msg_iovlen);
  if ((mode & O_NONBLOCK) == 0) Raw(SYS_fcntl, number, F_SETFL, mode);
  return count;
}

int64_t Transfer(const Call& call, Direction direction, msghdr& message, int flags) {
  const bool is_in = direction == Direction::kIn;
  Descriptor& descriptor = DescriptorOf(call.Int(0));
  if (descriptor.kind == Kind::kFile) return call.Pass();
  if (descriptor.kind == Kind::kRandom) {
    for (const iovec& part : std::span(message.msg_iov, is_in ? message.msg_iovlen : 0)) {
      FillWithRandomBytes(part.iov_base, part.iov_len);
    }
    return static_cast<int64_t>(SizeOf(message));
  }
  if (descriptor.kind == Kind::kServer && std::exchange(descriptor.awaits_reply, !is_in) && is_in) {
    MeetWeft();
  }

  const bool wants_all = !is_in || (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  DescriptorInUse file(call.Int(0), is_in ? POLLIN : POLLOUT);
  for (int64_t done = 0;;) {
    iovec part = done == 0 ? iovec() : PartAfter(message, done);
    msghdr rest{.msg_iov = &part, .msg_iovlen = 1};
    int64_t count = TryOnce(file.number(), direction, done == 0 ? message : rest, flags);
    if (count == -EAGAIN) {
      count = file.Await((flags & MSG_DONTWAIT) == 0);
      if (count == 0) continue;
    }
    if (count == -EPIPE && (flags & MSG_NOSIGNAL) == 0) {
      PostSignal(SIGPIPE, current, {SI_USER, baton->process_id});
    }
    if (count <= 0) return done != 0 ? done : count;
    if ((flags & MSG_PEEK) == 0) NoteEffect();
    done += count;
    if (!wants_all || static_cast<size_t>(done) >= SizeOf(message)) return done;
  }
}

int64_t ReceiveFrom(const Call& call, msghdr& message) {
  auto* size = call.Pointer<socklen_t>(5);
  const bool wants_sender = size != nullptr && call.arguments[4] != 0;
  if (wants_sender) message.msg_name = call.Pointer<void>(4);
  if (wants_sender) message.msg_namelen = *size;
  const int64_t count = Transfer(call, Direction::kIn, message, call.Int(3));
  if (wants_sender && count >= 0) *size = message.msg_namelen;
  return count;
}

}  // namespace

Result TransferCall(const Call& call) {
  iovec part{call.Pointer<void>(1), static_cast<size_t>(call.arguments[2])};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  switch (call.number) {
    case SYS_readv:
    case SYS_writev:
      if (call.Int(2) <= 0 || call.Int(2) > UIO_MAXIOV) return call.Pass();
      message = {.msg_iov = call.Pointer<iovec>(1), .msg_iovlen = part.iov_len};
      return Transfer(call, call.number == SYS_readv ? Direction::kIn : Direction::kOut, message,
                      0);
    case SYS_read:
      return Transfer(call, Direction::kIn, message, 0);
    case SYS_write:
      return Transfer(call, Direction::kOut, message, 0);
    case SYS_recvfrom:
      return ReceiveFrom(call, message);
    case SYS_sendto:
      message.msg_name = call.Pointer<void>(4);
      message.msg_namelen = call.Int(5);
      return Transfer(call, Direction::kOut, message, call.Int(3));
    case SYS_recvmsg:
      return Transfer(call, Direction::kIn, *call.Pointer<msghdr>(1), call.Int(2));
    case SYS_sendmsg:
      return Transfer(call, Direction::kOut, *call.Pointer<msghdr>(1), call.Int(2));
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
