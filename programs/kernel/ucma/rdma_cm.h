// What the rdma_cm IDs of all programs share: port numbers, listeners, and each port's SA client.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "cm/id.h"
#include "programs/kernel/device_file.h"
#include "programs/kernel/devices.h"
#include "programs/kernel/ip_addresses.h"
#include "programs/kernel/site.h"
#include "programs/kernel/ucma/sa_port.h"

namespace weft::programs {

class CmChannel;
class CmId;

class RdmaCm {
 public:
  // Both must outlive it, and it must outlive its channels.
  RdmaCm(Site& site, const IpAddresses& addresses);
  ~RdmaCm();

  Site& site() const { return site_; }
  const IpAddresses& addresses() const { return addresses_; }

  // An ID that may use the adapters of `places`, and has no channel yet.
  CmId& NewId(std::vector<Place> places, uint16_t port_space, ibv_qp_type qp_type);
  // Null if there is none.
  CmId* Find(uint32_t handle) const;
  // Ends its connection as rdma_destroy_id does, and those of the requests that it has not shown.
  void Destroy(CmId& id);
  // For a handle of any kind.
  uint32_t NewHandle() { return ++last_handle_; }

  // Whether a program holds an ID of that node's CM.
  bool HasIds(NodeId node) const;
  // Deletes, with no word to any peer, all IDs that may use the node.
  void Forget(NodeId node);

  // For its IDs and channels. The ints are 0 or an errno.

  // Takes the port number of the ID's source address, or with 0 chooses one.
  int ClaimPort(CmId& id, uint16_t& port);
  int CheckPort(const CmId& id, uint16_t port, bool may_share) const;
  void ReleasePort(CmId& id);

  // Requests for the ID's service on `node` go to it, if their address is its, while `claim` lives.
  int Listen(CmId& id, NodeId node, Handle& claim);

  // REQUIRES: the node is on.
  absl::StatusOr<SaPort*> SaPortAt(fabric::PortRef port);

  Psn DrawPsn();

  void Add(CmChannel& channel) { channels_.insert(&channel); }
  void Remove(CmChannel& channel) { channels_.erase(&channel); }
  // Null if it is not one of ours.
  CmChannel* FindChannel(FileId file) const;

 private:
  class Listener;

  // We hear late that a channel was closed, and its program may count on its ports being free.
  void DestroyIdsOfClosedChannels(const CmId& asker, uint16_t port);

  Site& site_;
  const IpAddresses& addresses_;
  std::set<CmChannel*> channels_;
  std::map<fabric::PortRef, std::unique_ptr<SaPort>> sa_ports_;
  std::map<std::pair<NodeId, ServiceId>, std::unique_ptr<Listener>> listeners_;
  std::multimap<ServiceId, CmId*> bound_;
  std::map<uint32_t, std::unique_ptr<CmId>> ids_;
  uint32_t last_handle_ = 0;
  uint16_t last_chosen_port_ = 0;
  uint64_t psn_state_;
};

}  // namespace weft::programs
