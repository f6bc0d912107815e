#include "programs/preload/connection.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace weft::dropin {
namespace {

// The descriptors go with the first byte.
bool WriteAll(int socket, std::string_view bytes, std::span<const int> descriptors) {
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxDescriptors * sizeof(int))] = {};
  while (!bytes.empty()) {
    iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    if (!descriptors.empty()) {
      message.msg_control = control;
      message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
      cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    if (count < 0) return false;
    bytes.remove_prefix(count);
    descriptors = {};
  }
  return true;
}

// A descriptor comes with a reply's first byte.
bool ReadReply(int socket, Reply& reply, int& descriptor) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  iovec part{&reply, sizeof(reply)};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (count <= 0) return false;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(descriptor));
  }
  return ReadExactly(socket, reinterpret_cast<char*>(&reply) + count, sizeof(reply) - count);
}

}  // namespace

bool ReadExactly(int socket, void* buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(recv(socket, static_cast<char*>(buffer) + done, size - done, 0));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

Answer Explained(Answer answer) {
  static constinit std::atomic_flag explained;
  if (answer.result < 0 && !answer.bytes.empty() && !explained.test_and_set()) {
    std::fprintf(stderr, "weft: %s\n", answer.bytes.c_str());
  }
  return answer;
}

Connection::Connection() {
  const Uncancellable uncancellable;
  const char* path = std::getenv(kSocketVariable);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path == nullptr || *path == '\0' || std::strlen(path) >= sizeof(address.sun_path)) {
    problem_ =
        std::string(kSocketVariable) + " names no socket; `weft exec` or `weft serve` sets it";
    return;
  }
  std::memcpy(address.sun_path, path, std::strlen(path));
  socket_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (socket_ < 0 || TEMP_FAILURE_RETRY(connect(socket_, generic, sizeof(address))) != 0) {
    const char* cause = std::strerror(errno);
    problem_ = std::string("no fabric answers at ") + kSocketVariable + ": " + cause;
  }
}

Connection::~Connection() {
  const Uncancellable uncancellable;
  if (socket_ >= 0) close(socket_);
}

Answer Connection::Call(Request request, std::string_view body, std::span<const int> descriptors) {
  if (!problem_.empty()) return {-ENODEV, problem_};
  if (body.size() > kMaxRequestSize) return {-ENOMEM};
  const Uncancellable uncancellable;
  const std::lock_guard lock(mutex_);
  request.size = body.size();
  Reply reply;
  Answer answer;
  if (!WriteAll(socket_, std::string(BytesOf(request)).append(body), descriptors)) {
    return {errno == EBADF ? -EBADF : -EIO};
  }
  if (!ReadReply(socket_, reply, answer.descriptor)) return {-EIO};
  answer.bytes.resize(reply.size);
  if (!ReadExactly(socket_, answer.bytes.data(), reply.size)) return {-EIO};
  answer.result = reply.result;
  return answer;
}

bool Connection::Tell(Request request, std::string_view body) {
  const Uncancellable uncancellable;
  const std::lock_guard lock(mutex_);
  request.size = body.size();
  return WriteAll(socket_, std::string(BytesOf(request)).append(body), {});
}

}  // namespace weft::dropin
