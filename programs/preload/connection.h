// A program's line to the server. Results are as the protocol's: a negative one is an errno.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "programs/preload/protocol.h"

namespace weft::dropin {

// Keeps the thread from being cancelled, which would leave a message half sent or half read.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

struct Answer {
  int result = 0;
  std::string bytes;
  int descriptor = -1;  // The caller's to close.
};

// Connects to the socket that the environment names. Threads may share it.
class Connection {
 public:
  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // ENODEV, with a message, if there was no server; EIO if it has gone since.
  Answer Call(Request request, std::string_view body, std::span<const int> descriptors = {});
  // For a request that has no reply. False if it could not be sent.
  bool Tell(Request request, std::string_view body);

  int socket() const { return socket_; }
  // For a socket that the program has closed behind our back.
  void Disown() { socket_ = -1; }

 private:
  std::mutex mutex_;
  int socket_ = -1;
  std::string problem_;
};

// Prints the message of the first failure that has one, since an errno cannot say that the name of
// a node is misspelt.
Answer Explained(Answer answer);

// False if the socket ends or fails first.
bool ReadExactly(int socket, void* buffer, size_t size);

// libibumad reports an error both ways.
inline int Fail(int error) {
  errno = error;
  return -error;
}

}  // namespace weft::dropin
