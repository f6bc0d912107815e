// The functions of libibumad that use an open port. A port's ID is the socket that its MADs arrive
// on, so a program may poll it.
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "programs/preload/devices.h"
#include "programs/preload/port_pairs.h"

namespace weft::dropin {
namespace {

constexpr size_t kHeaderSize = sizeof(ib_user_mad);
constexpr size_t kMadSize = 256;

struct OpenPort {
  Connection control;
  std::mutex reading;
};

class PortTable {
 public:
  // Never destroyed, since other threads may outlast main.
  static PortTable& Get() {
    static auto& table = *new PortTable;
    return table;
  }

  std::shared_ptr<OpenPort> Find(int id) {
    const std::lock_guard lock(mutex_);
    const auto found = ports_.find(id);
    return found == ports_.end() ? nullptr : found->second;
  }
  void Add(int id, std::shared_ptr<OpenPort> port) {
    const std::lock_guard lock(mutex_);
    ports_[id] = std::move(port);
  }
  bool Remove(int id) {
    const std::lock_guard lock(mutex_);
    return ports_.erase(id) != 0;
  }

 private:
  std::mutex mutex_;
  std::map<int, std::shared_ptr<OpenPort>> ports_;
};

// The result, or a negative errno.
int CallOnPort(int id, Operation operation, std::string_view body) {
  const std::shared_ptr<OpenPort> port = PortTable::Get().Find(id);
  const int result = port ? port->control.Call({.operation = operation}, body).result : -EBADF;
  return result < 0 ? Fail(-result) : result;
}

int RegisterMethods(int id, AgentSpec spec, const void* method_mask) {
  if (method_mask != nullptr) std::memcpy(spec.methods.data(), method_mask, sizeof(spec.methods));
  const int agent = CallOnPort(id, Operation::kRegister, BytesOf(spec));
  return agent < 0 ? -1 : agent;  // The cause is in errno.
}

// Copies the start of the next message, and leaves it queued. Returns an errno.
int Peek(int socket, void* buffer, size_t size) {
  while (true) {
    const ssize_t count = recv(socket, buffer, size, MSG_PEEK | MSG_DONTWAIT);
    if (count <= 0) return count < 0 && errno == EAGAIN ? EAGAIN : EIO;
    if (static_cast<size_t>(count) == size) return 0;
    // The socket was full in the middle of this message, and the rest is on its way.
    pollfd hang_up{socket, POLLRDHUP};
    if (poll(&hang_up, 1, 1) > 0) return EIO;
  }
}

// As a read of the kernel's device: returns an errno, and leaves a message that does not fit.
int TakeMessage(int id, ib_user_mad& message, int& length) {
  const Uncancellable uncancellable;
  const std::shared_ptr<OpenPort> port = PortTable::Get().Find(id);
  if (port == nullptr) return EBADF;
  const std::lock_guard lock(port->reading);
  if (const int error = Peek(id, &message, kHeaderSize)) return error;
  const size_t room = std::exchange(length, message.length - kHeaderSize);
  const size_t size = length;
  if (size <= room) return ReadExactly(id, &message, kHeaderSize + size) ? 0 : EIO;
  if (room < std::min(size, kMadSize)) return EINVAL;
  const int error = Peek(id, &message, kHeaderSize + kMadSize);
  return error != 0 ? error : ENOSPC;
}

}  // namespace

extern "C" {

int umad_open_port(const char* ca_name, int portnum) {
  auto port = std::make_shared<OpenPort>();
  const Answer answer = CallAboutPort(port->control, Operation::kOpen, ca_name, portnum);
  if (answer.result < 0) return Fail(-answer.result);
  if (answer.descriptor < 0) return Fail(EMFILE);
  PortTable::Get().Add(answer.descriptor, std::move(port));
  return answer.descriptor;
}

int umad_open_smi_port(const char* ca_name, int portnum) {
  return umad_open_port(ca_name, portnum);
}

int umad_close_port(int portid) {
  if (PortTable::Get().Remove(portid)) close(portid);
  return 0;
}

int umad_get_fd(int portid) { return portid; }

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)]) {  // NOLINT(google-runtime-int)
  constexpr uint32_t kOpenIbOui = 0x001405;
  return RegisterMethods(portid,
                         {.oui = kOpenIbOui,
                          .mgmt_class = static_cast<uint8_t>(mgmt_class),
                          .class_version = static_cast<uint8_t>(mgmt_version),
                          .rmpp_version = rmpp_version},
                         method_mask);
}

int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version, uint8_t oui[3],
                      long method_mask[16 / sizeof(long)]) {  // NOLINT(google-runtime-int)
  if (mgmt_class < UMAD_CLASS_VENDOR_RANGE2_START || mgmt_class > UMAD_CLASS_VENDOR_RANGE2_END) {
    return Fail(EINVAL);
  }
  return RegisterMethods(portid,
                         {.oui = static_cast<uint32_t>(oui[0] << 16 | oui[1] << 8 | oui[2]),
                          .mgmt_class = static_cast<uint8_t>(mgmt_class),
                          .class_version = 1,
                          .rmpp_version = rmpp_version},
                         method_mask);
}

// Unlike the others, it returns a positive errno.
int umad_register2(int port_fd, umad_reg_attr* attr, uint32_t* agent_id) {
  if (attr == nullptr || agent_id == nullptr) return EINVAL;
  if ((attr->flags & ~UMAD_USER_RMPP) != 0) {
    attr->flags = UMAD_USER_RMPP;  // Tells the caller which flags there are.
    return EINVAL;
  }
  const AgentSpec spec{.methods = {attr->method_mask[0], attr->method_mask[1]},
                       .oui = attr->oui,
                       .mgmt_class = attr->mgmt_class,
                       .class_version = attr->mgmt_class_version,
                       .rmpp_version = attr->rmpp_version,
                       .user_rmpp = static_cast<uint8_t>(attr->flags)};
  const int id = CallOnPort(port_fd, Operation::kRegister, BytesOf(spec));
  if (id < 0) return -id;
  *agent_id = id;
  return 0;
}

int umad_unregister(int portid, int agentid) {
  return CallOnPort(portid, Operation::kUnregister, BytesOf(agentid)) < 0 ? -1 : 0;
}

int umad_send(int portid, int agentid, void* umad, int length, int timeout_ms, int retries) {
  if (umad == nullptr || length < 0) return Fail(EINVAL);
  auto& message = *static_cast<ib_user_mad*>(umad);
  message.agent_id = agentid;
  message.timeout_ms = timeout_ms;
  message.retries = retries;
  const std::string_view bytes(static_cast<const char*>(umad), kHeaderSize + length);
  return CallOnPort(portid, Operation::kSend, bytes) < 0 ? -EIO : 0;  // The cause is in errno.
}

int umad_poll(int portid, int timeout_ms) {
  pollfd wanted{portid, POLLIN};
  const int ready = poll(&wanted, 1, timeout_ms);
  if (ready == 0) return Fail(ETIMEDOUT);
  return ready == 1 ? 0 : -EIO;
}

// A thread can be cancelled while it waits here, and holds nothing then.
int umad_recv(int portid, void* umad, int* length, int timeout_ms) {
  if (umad == nullptr || length == nullptr || *length < 0) return Fail(EINVAL);
  pthread_testcancel();
  auto& message = *static_cast<ib_user_mad*>(umad);
  int error = TakeMessage(portid, message, *length);
  if (error == EAGAIN && timeout_ms != 0) {
    if (const int result = umad_poll(portid, timeout_ms); result < 0) return result;
    error = TakeMessage(portid, message, *length);
  }
  // OpenSM logs an error and asks again at once, which would fill a disk once the server is gone.
  if (error == EIO && timeout_ms < 0) poll(nullptr, 0, 250);
  errno = error;
  return error != 0 ? -error : static_cast<int>(message.agent_id);
}

}  // extern "C"

}  // namespace weft::dropin
