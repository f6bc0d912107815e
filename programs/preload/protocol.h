// What the libraries in this folder and `weft` say to each other over a local stream socket. All
// are built together and run on one machine, so structs cross it as they are.
//
// A client sends a Request and `size` more bytes, and waits for a Reply and its `size` more bytes.
// The Reply to kOpen also carries a second socket, on which the port's MADs arrive: each is an
// ib_user_mad whose `length` counts the header too. Closing either socket closes the port.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "programs/preload/struct_bytes.h"

namespace weft::dropin {

inline constexpr const char* kSocketVariable = "WEFT_SOCKET";
// NODE or NODE:PORT, or several with commas between. Unset or empty, it is the server's choice.
inline constexpr const char* kNodeVariable = "WEFT_NODE";

// Changes whenever this file does.
inline constexpr uint32_t kMagic = 0x57656605;
// Of a MAD that is sent by RMPP; all other requests are far smaller.
inline constexpr uint32_t kMaxRequestSize = 256U << 20;

// Of what a program writes to a device file.
inline constexpr uint32_t kMaxCommandSize = 4096;
inline constexpr size_t kMaxDescriptors = 2;  // In one request.

// The permissions that mark a verbs or rdma_cm file, wherever its descriptor has been passed.
inline constexpr unsigned kDeviceFileMode = 01600;
// A verbs file begins with a QpFlags for each handle.
struct QpFlags {
  uint8_t state = 0;    // An ibv_qp_state. The server sets it.
  uint8_t is_rung = 0;  // The client sets it before a kDoorbell, and the server clears it.
};
inline constexpr uint32_t kHandleCount = 1U << 23;
inline constexpr uint32_t kQpFlagsSize = kHandleCount * sizeof(QpFlags);
// Of the network that the ports' IPv4 addresses are in.
inline constexpr uint32_t kNetmask = 0xffff'0000;

// The first three are followed by the value of kNodeVariable.
enum class Operation : uint32_t {
  kDescribe,    // Replies with a Device, and the number of devices.
  kIsSmPath,    // Replies with the path.
  kOpen,        // Once on a connection; the next three need it.
  kRegister,    // Followed by an AgentSpec. Replies with the agent's ID.
  kUnregister,  // Followed by the ID, as a uint32_t.
  kSend,        // Followed by an ib_user_mad.
  kConsole,     // Followed by a scenario line. Replies with an exit status and a message.

  // Followed by a path, a zero and the value of kNodeVariable. `port` is 1 if the program may enter
  // or list that path. Replies with the folder that stands for "/".
  kSysfs,
  // The next three are followed by the value of kNodeVariable.
  kInterfaces,  // Replies with an Interface for each port.
  kOpenVerbs,   // Replies with a descriptor.
  kOpenRdmaCm,  // The same.
  kMemory,      // Carries the descriptor of /proc/self/mem; kCommand needs it.
  // Carries a device file's descriptor, then any that the command names, and is followed by what
  // the program wrote. If the reply has a descriptor, its bytes say where that one's number goes.
  kCommand,
  // Followed by a command for the file of this connection's last kCommand. It alone has no Reply.
  kDoorbell,
  kResolve,  // Followed by a host name. If it is a node's, replies with 1 and the dotted address.
  kLack,     // Followed by what the machine lacks, for the user.

  // Carries a guest's memory and the socket of its frames, and is followed by a node's name. More
  // replies follow the first: 1 when the node is paused, 0 when it is resumed, and an errno when
  // the frames have ended. With no such reply, the connection closes when the node loses power.
  kGuest,
};
inline constexpr Operation kLastOperation = Operation::kGuest;

struct Request {
  uint32_t magic = kMagic;
  Operation operation{};
  uint32_t device = 0;  // An index into the nodes that are named.
  uint32_t port = 0;
  uint32_t size = 0;
};

struct Reply {
  int32_t result = 0;  // If negative, an errno; a message for the user may follow.
  uint32_t size = 0;
};

struct AgentSpec {
  std::array<uint64_t, 2> methods{};
  uint32_t oui = 0;
  uint8_t mgmt_class = 0;
  uint8_t class_version = 0;
  uint8_t rmpp_version = 0;
  uint8_t user_rmpp = 0;
};

// What sysfs would show, in host order.
struct DevicePort {
  uint64_t gid_prefix = 0;
  uint64_t guid = 0;
  uint32_t capability_mask = 0;
  uint32_t gigabits_per_second = 0;
  uint16_t lid = 0;
  uint16_t sm_lid = 0;
  uint8_t lmc = 0;
  uint8_t sm_sl = 0;
  uint8_t state = 0;
  uint8_t physical_state = 0;
  std::array<uint16_t, 64> p_keys{};
};

struct Device {
  uint64_t node_guid = 0;
  uint64_t system_image_guid = 0;
  uint32_t node_type = 0;
  uint8_t first_port = 0;  // A switch shows port 0 alone.
  uint8_t last_port = 0;
  uint8_t default_port = 0;
  uint8_t reserved = 0;
  std::array<DevicePort, 10> ports{};  // By number; libibumad has room for no more.
};

// A port's place in the IP network, in host order.
struct Interface {
  uint64_t gid_prefix = 0;
  uint64_t guid = 0;
  uint32_t address = 0;
  uint16_t is_active = 0;
  uint16_t is_default = 0;  // Whether it is the program's default port.
};

}  // namespace weft::dropin
