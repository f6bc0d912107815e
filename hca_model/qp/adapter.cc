#include "hca_model/qp/adapter.h"

#include <utility>

#include "hca_model/qp/qp.h"

namespace weft::hca_model {

Adapter::Adapter(fabric::Fabric& fabric, NodeId node)
    : fabric_(fabric),
      data_plane_(fabric.data_plane()),
      node_(node),
      attachment_(data_plane_.Attach(node, *this)) {}

Qp* Adapter::FindQp(Qpn number) const {
  const auto found = qps_.find(number);
  return found == qps_.end() ? nullptr : found->second;
}

std::shared_ptr<std::vector<uint8_t>> Adapter::NewPayload(uint32_t length) {
  if (*bytes_in_flight_ + length > kMostBytesInFlight) return nullptr;
  *bytes_in_flight_ += length;
  return {new std::vector<uint8_t>(length),
          [in_flight = bytes_in_flight_](const std::vector<uint8_t>* bytes) {
            *in_flight -= bytes->size();
            delete bytes;
          }};
}

Handle Adapter::After(Duration delay, sim::EventQueue::Step step) {
  sim::EventQueue& queue = fabric_.queue();
  return Handle([&queue, ticket = queue.After(delay, std::move(step))] { queue.Cancel(ticket); });
}

void Adapter::Forget(Qpn number) {
  std::erase_if(members_, [&](const auto& member) { return std::get<Qpn>(member) == number; });
  keys_.ForgetQp(number);
  qps_.erase(number);
  numbers_.Free(number);
}

void Adapter::OnBurst(PortNumber port, const fabric::Burst& burst) {
  if (!IsMulticast(burst.destination_lid)) {
    if (Qp* qp = FindQp(burst.destination_qp)) return qp->Receive(port, burst);
    return data_plane_.RecordLoss(node_, burst, "no such QP");
  }
  if (!burst.grh || burst.destination_qp != mad::kMulticastQpn) {
    return data_plane_.RecordLoss(node_, burst, "multicast needs a GRH and QPN 0xffffff");
  }
  const auto end = members_.upper_bound({burst.destination_lid, burst.grh->gid, kLastQpn});
  for (auto member = members_.lower_bound({burst.destination_lid, burst.grh->gid, Qpn()});
       member != end; ++member) {
    Qp& qp = *FindQp(std::get<Qpn>(*member));
    if (qp.attributes().port_num == port) qp.Receive(port, burst);
  }
}

fabric::Stamp Adapter::BirthOf(Qpn number) const {
  const Qp* qp = FindQp(number);
  return qp != nullptr ? qp->incarnation().born : fabric::Stamp();
}

}  // namespace weft::hca_model
