#include "hca_model/qp/adapter.h"

#include <utility>

#include "hca_model/qp/qp.h"
#include "mad/support/status_macros.h"

namespace weft::hca_model {

class Adapter::Region final : public mad::MemoryRegion {
 public:
  Region(Adapter& adapter, uint32_t length)
      : adapter_(adapter), r_key_(++adapter.last_r_key_), bytes_(length) {
    adapter_.regions_[r_key_] = this;
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() override { adapter_.regions_.erase(r_key_); }

  mad::RemoteMemory start() const override { return {uint64_t{r_key_} << 32, r_key_}; }
  absl::Span<uint8_t> bytes() override { return absl::MakeSpan(bytes_); }

 private:
  Adapter& adapter_;
  const uint32_t r_key_;
  std::vector<uint8_t> bytes_;
};

Adapter::Adapter(fabric::Fabric& fabric, NodeId node, Backlog& backlog)
    : fabric_(fabric),
      data_plane_(fabric.data_plane()),
      node_(node),
      backlog_(backlog),
      attachment_(data_plane_.Attach(node, *this)) {}

absl::StatusOr<std::unique_ptr<mad::QueuePair>> Adapter::CreateQp(const mad::QpOptions& options) {
  if (options.type != IBV_QPT_RC && options.type != IBV_QPT_UD) {
    return absl::UnimplementedError("only RC and UD queue pairs are modelled");
  }
  WEFT_ASSIGN_OR_RETURN(const Qpn number,
                        options.number ? numbers_.Claim(*options.number) : numbers_.Allocate());
  auto qp = std::make_unique<Qp>(*this, options, number);
  qps_[number] = qp.get();
  return qp;
}

absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> Adapter::RegisterMemory(uint32_t length) {
  if (length == 0) return absl::InvalidArgumentError("a memory region has at least one byte");
  return std::make_unique<Region>(*this, length);
}

Qp* Adapter::FindQp(Qpn number) const {
  const auto found = qps_.find(number);
  return found == qps_.end() ? nullptr : found->second;
}

Handle Adapter::After(Duration delay, sim::EventQueue::Step step) {
  sim::EventQueue& queue = fabric_.queue();
  return Handle([&queue, ticket = queue.After(delay, std::move(step))] { queue.Cancel(ticket); });
}

void Adapter::Notify(const Qp& qp, Notice notice) {
  notices_.push_back(
      {qp.number(), qp.incarnation().born, fabric_.queue().cause(), std::move(notice)});
  if (notices_.size() > 1) return;
  notice_step_ = After({}, [this] { backlog_.RunOrHold([this] { DeliverNotices(); }); });
}

void Adapter::DeliverNotices() {
  for (const PendingNotice& pending : std::exchange(notices_, {})) {
    if (BirthOf(pending.number) != pending.born) continue;
    fabric_.queue().set_cause(pending.cause);
    std::visit([&](const auto& notice) { FindQp(pending.number)->Deliver(notice); },
               pending.notice);
  }
}

std::optional<absl::Span<uint8_t>> Adapter::Memory(const mad::RemoteMemory& remote,
                                                   uint32_t length) const {
  const auto found = regions_.find(remote.r_key);
  if (found == regions_.end()) return std::nullopt;
  const absl::Span<uint8_t> bytes = found->second->bytes();
  const uint64_t offset = remote.address - found->second->start().address;
  if (offset > bytes.size() || length > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, length);
}

void Adapter::Forget(Qpn number) {
  std::erase_if(members_, [&](const auto& member) { return std::get<Qpn>(member) == number; });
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
