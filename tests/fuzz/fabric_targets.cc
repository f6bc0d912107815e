#include <algorithm>
#include <vector>

#include "tests/fuzz/live_fabric.h"
#include "tests/fuzz/targets.h"

namespace weft::fuzz {

// The two reserved bytes of each header choose its ends, and the pause after it.
void FuzzMads(const std::string& bytes) {
  constexpr size_t kEndsByte = 18;
  constexpr size_t kPauseByte = 19;
  LiveFabric live;
  fabric::Fabric& fabric = live.run.world().fabric();
  const std::vector<fabric::PortRef> ends = live.topology.EndPorts();
  for (size_t at = 0; at + mad::Mad::kSize <= bytes.size(); at += mad::Mad::kSize) {
    mad::Mad mad;
    std::copy_n(&bytes[at], mad::Mad::kSize, mad.bytes.begin());
    const fabric::PortRef from = ends[mad.bytes[kEndsByte] % ends.size()];
    const Lid lid = fabric.port(ends[mad.bytes[kEndsByte] / ends.size() % ends.size()]).lid();
    const mad::Address to = mad.mgmt_class() == mad::MgmtClass::kSubnDirected
                                ? mad::kDirectedAddress
                            : mad.is_smp() ? mad::SmiAddress(lid)
                                           : mad::Address{lid};
    fabric.Transmit(from, mad, to).IgnoreError();
    fabric.queue().RunUntil(live.run.now() + IbTimeout(4 + mad.bytes[kPauseByte] % 18));
  }
  fabric.queue().RunUntil(live.run.now() + std::chrono::seconds(11));
}

}  // namespace weft::fuzz
