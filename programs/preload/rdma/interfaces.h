// The network interfaces of the program's nodes: `ib0`, `ib1` and so on, one for each port.
#pragma once

#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "programs/preload/rdma/waits.h"

namespace weft::dropin {

// Keeps errno as the program left it, while we ask the server.
class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = before_; }

 private:
  const int before_ = errno;
};

// As they are now. There are none if no fabric answers.
inline std::vector<Interface> AskForInterfaces() {
  const KeptErrno kept;
  const Answer answer = Ask({.operation = Operation::kInterfaces}, OwnNodes());
  std::vector<Interface> all(answer.result < 0 ? 0 : answer.bytes.size() / sizeof(Interface));
  answer.bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof(Interface));
  return all;
}

inline std::string InterfaceName(size_t index) { return "ib" + std::to_string(index); }

}  // namespace weft::dropin
