// All the verbs and rdma_cm files that programs have open.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "programs/kernel/device_file.h"
#include "programs/kernel/devices.h"
#include "programs/kernel/ip_addresses.h"
#include "programs/kernel/site.h"
#include "programs/kernel/ucma/rdma_cm.h"
#include "programs/time/pacer.h"

namespace weft::programs {

// A file goes when its last holder closes it or dies, and all that was made through it is then torn
// down as the kernel would.
class DeviceFiles {
 public:
  // All three must outlive it.
  DeviceFiles(Site& site, Pacer& pacer, const IpAddresses& addresses)
      : site_(site), pacer_(pacer), rdma_cm_(site, addresses) {}

  // Each returns the program's descriptor, which is not open if errno says why. The nodes are
  // adapters, and are on.
  //
  // We hear that a verbs file is closed only once it has been asked for its context. Until then,
  // releasing `unused` closes it.
  umad::Descriptor OpenVerbs(NodeId node, Handle& unused);
  umad::Descriptor OpenRdmaCm(std::vector<Place> places);

  // Returns 0, or an errno. It is EIO if the file has gone with its node's power.
  int Write(FileId file, Command& command);

  bool HasCmIds(NodeId node) const { return rdma_cm_.HasIds(node); }
  // Each must be called before what it names happens.
  void OnCmGone(NodeId node) { rdma_cm_.Forget(node); }
  void OnPowerOff(NodeId node);

 private:
  Site& site_;
  Pacer& pacer_;
  RdmaCm rdma_cm_;
  size_t mapped_rings_ = 0;
  struct Opened {
    std::unique_ptr<DeviceFile> file;
    uint64_t serial = 0;  // Inode numbers must not decide an order.
  };
  std::map<FileId, Opened> files_;
  uint64_t opened_ = 0;
};

}  // namespace weft::programs
