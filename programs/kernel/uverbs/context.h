// An open /dev/infiniband/uverbsN: the commands of Linux's ib_uverbs, as its rxe driver answers
// them, and the objects that they make.
#pragma once

#include <rdma/ib_user_verbs.h>

#include <bitset>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hca_model/host.h"
#include "programs/kernel/device_file.h"
#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/uverbs/user_queues.h"

namespace weft::programs {

class VerbsContext final : public DeviceFile {
 public:
  // `host`, which is an adapter's, and `pacer` must outlive it. `on_closed` must destroy it. It
  // runs when the program has closed the context's event file, as libibverbs does with the device.
  VerbsContext(hca_model::Host& host, Pacer& pacer, std::unique_ptr<RingFile> rings,
               std::function<void()> on_closed);
  ~VerbsContext() override;

  // Whether the program has been given its event file.
  bool is_started() const { return async_events_ != nullptr; }

  int Write(Command& command) override;
  bool Uses(NodeId node) const override { return node == host_.node(); }
  void OnPowerOff() override;

 private:
  // One command on its way through its handler.
  struct Call {
    // The driver's part of a response follows the core's.
    template <typename... Structs>
    int Respond(const Structs&... parts) {
      (response.append(BytesOf(parts).data(), sizeof(parts)), ...);
      return 0;
    }

    Command& command;
    absl::string_view input;  // Past the header.
    std::string response;
  };

  // A memory region or window.
  struct Key {
    DomainUse domain;
    uint32_t key = 0;
  };

  int Dispatch(uint32_t code, Call& call);
  template <typename Input>
  int Run(int (VerbsContext::*handler)(const Input&, Call&), Call& call);
  int WriteExtended(const ib_uverbs_cmd_hdr& header, Command& command);
  void OnPortChange(PortNumber port, mad::PortChange change);
  bool HasPort(PortNumber port) const { return port >= 1 && port <= adapter_.port_count(); }
  uint32_t NewHandle();

  // The handlers, each named for its command, return 0 or an errno.

  int GetContext(const ib_uverbs_get_context& input, Call& call);
  int QueryDevice(const ib_uverbs_query_device& input, Call& call);
  int QueryPort(const ib_uverbs_query_port& input, Call& call);
  int AllocPd(const ib_uverbs_alloc_pd& input, Call& call);
  int DeallocPd(const ib_uverbs_dealloc_pd& input, Call& call);
  int RegMr(const ib_uverbs_reg_mr& input, Call& call);
  int DeregMr(const ib_uverbs_dereg_mr& input, Call& call);
  int AllocMw(const ib_uverbs_alloc_mw& input, Call& call);
  int DeallocMw(const ib_uverbs_dealloc_mw& input, Call& call);
  int CreateAh(const ib_uverbs_create_ah& input, Call& call);
  int DestroyAh(const ib_uverbs_destroy_ah& input, Call& call);
  // An extended command has `room` for the core's part of its response, and the driver's follows.
  int QueryDeviceEx(size_t room, Call& call) const;

  // These are in queue_commands.cc.
  int CreateCompChannel(const ib_uverbs_create_comp_channel& input, Call& call);
  int CreateCq(const ib_uverbs_create_cq& input, Call& call);
  int ResizeCq(const ib_uverbs_resize_cq& input, Call& call);
  int ReqNotifyCq(const ib_uverbs_req_notify_cq& input, Call& call);
  int DestroyCq(const ib_uverbs_destroy_cq& input, Call& call);
  int CreateSrq(const ib_uverbs_create_srq& input, Call& call);
  int ModifySrq(const ib_uverbs_modify_srq& input, Call& call);
  int QuerySrq(const ib_uverbs_query_srq& input, Call& call);
  int DestroySrq(const ib_uverbs_destroy_srq& input, Call& call);
  int CreateQp(const ib_uverbs_create_qp& input, Call& call);
  int CreateQpEx(size_t room, Call& call);
  int ModifyQp(const ib_uverbs_modify_qp& input, Call& call);
  int QueryQp(const ib_uverbs_query_qp& input, Call& call);
  int DestroyQp(const ib_uverbs_destroy_qp& input, Call& call);
  int PostSend(const ib_uverbs_post_send& input, Call& call);
  int PostRecv(const ib_uverbs_post_recv& input, Call& call);
  int AttachMcast(const ib_uverbs_attach_mcast& input, Call& call);
  int DetachMcast(const ib_uverbs_detach_mcast& input, Call& call);

  int FreeKey(std::map<uint32_t, Key>& keys, uint32_t handle);

  hca_model::Host& host_;
  hca_model::Adapter& adapter_;
  Pacer& pacer_;
  const std::unique_ptr<RingFile> rings_;
  const std::function<void()> on_closed_;
  std::shared_ptr<EventPipe> async_events_;
  std::bitset<256> active_ports_;  // By number, as the program was last told.
  std::vector<Handle> port_watches_;
  std::map<FileId, std::shared_ptr<EventPipe>> channels_;

  // All are by handle. An object is in use while another holds a pointer to it.
  uint32_t last_handle_ = 0;
  std::map<uint32_t, DomainUse> domains_;
  std::map<uint32_t, Key> regions_;
  std::map<uint32_t, Key> windows_;
  AddressHandles address_handles_;
  std::map<uint32_t, std::shared_ptr<UserCq>> cqs_;
  std::map<uint32_t, std::shared_ptr<UserReceiveQueue>> srqs_;
  std::map<uint32_t, std::shared_ptr<UserQp>> qps_;
};

// The object that has `handle`, or null.
template <typename Key, typename Object>
std::shared_ptr<Object> ObjectAt(const std::map<Key, std::shared_ptr<Object>>& objects,
                                 const Key& handle) {
  const auto found = objects.find(handle);
  return found == objects.end() ? nullptr : found->second;
}

// Returns 0 if the object exists and no other uses it, and otherwise the errno.
template <typename Object>
int CheckUnused(const std::map<uint32_t, std::shared_ptr<Object>>& objects, uint32_t handle) {
  const auto found = objects.find(handle);
  if (found == objects.end()) return EINVAL;
  return found->second.use_count() == 1 ? 0 : EBUSY;
}

}  // namespace weft::programs
