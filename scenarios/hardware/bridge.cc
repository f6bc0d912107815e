#include "scenarios/hardware/bridge.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fabric/fault_list.h"
#include "mad/support/status_macros.h"
#include "mad/umad/peer_path.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/ip_addressing.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {
namespace {

constexpr uint16_t kFirstEphemeralPort = 0x8000;

}  // namespace

// All that the CM sends goes to the peer, as all that it hears comes from there.
class Bridge::CmChannel final : public mad::Channel {
 public:
  explicit CmChannel(Bridge& bridge) : bridge_(bridge) {}
  CmChannel(const CmChannel&) = delete;
  CmChannel& operator=(const CmChannel&) = delete;
  ~CmChannel() override { bridge_.cm_ = nullptr; }

  absl::Status Send(const mad::Mad& mad, const mad::Address& /*to*/,
                    Duration /*timeout*/) override {
    return bridge_.Transmit(mad);
  }

 private:
  Bridge& bridge_;
};

absl::Status Bridge::Join(Run& run) {
  run_ = &run;
  WEFT_ASSIGN_OR_RETURN(to_peer_, umad::AddressOn(port(), path()));
  WEFT_ASSIGN_OR_RETURN(
      channel_, real_.transport.Register(
                    {mad::MgmtClass::kCm, real_.class_version, {mad::Method::kSend}}, *this));
  MirrorAddresses();
  World& world = run.world();
  WEFT_ASSIGN_OR_RETURN(
      std::unique_ptr<cm::Host> cm,
      cm::Host::Create(world.host(roles_.local)->env(), {this}, real_.verbs, real_.class_version));
  run.cms().Bridge(roles_.local, std::move(cm), *this);
  run.set_pacer([this](Time deadline) { return AwaitStep(deadline); });
  start_ = real_.loop.Now().time_since_epoch();
  return absl::OkStatus();
}

// The defaults of `send`, and references such as $host1.gid, read the model's ports.
void Bridge::MirrorAddresses() {
  using mad::kPathRecord;
  fabric::Fabric& fabric = run_->world().fabric();
  const auto mirror = [&](NodeId node, Lid lid, const Gid& gid) {
    for (int number = 1; number <= fabric.topology().node(node).port_count(); ++number) {
      fabric.Mirror({node, static_cast<PortNumber>(number)}, lid, gid, path().Get(kPathRecord.mtu),
                    path().Get(kPathRecord.packet_life_time));
    }
  };
  mirror(roles_.local, path().Get(kPathRecord.slid), path().Get(kPathRecord.sgid));
  mirror(roles_.peer, path().Get(kPathRecord.dlid), path().Get(kPathRecord.dgid));
}

absl::StatusOr<std::unique_ptr<mad::Channel>> Bridge::Register(
    const mad::Registration& registration, mad::Receiver& receiver) {
  if (registration.mgmt_class != mad::MgmtClass::kCm || cm_ != nullptr) {
    return absl::UnimplementedError("a scenario on hardware has one CM, and no other agent");
  }
  cm_ = &receiver;
  return std::make_unique<CmChannel>(*this);
}

Handle Bridge::WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) {
  return real_.transport.WatchPort(std::move(watcher));
}

absl::StatusOr<Handle> Bridge::ClaimIsSm() {
  return absl::UnimplementedError("a scenario on hardware runs no SM");
}

void Bridge::AddIpHeader(mad::Mad& mad) const {
  const std::optional<cm::Message> message = cm::MessageOf(mad);
  const bool is_req = message == cm::Message::kReq;
  if (!is_req && message != cm::Message::kSidrReq) return;
  if (!mad::IsIpService(mad.Get(is_req ? mad::kReq.service_id : mad::kSidrReq.service_id))) return;
  const auto& data = is_req ? mad::kReq.private_data : mad::kSidrReq.private_data;
  const auto room = absl::MakeSpan(mad.bytes).subspan(data.bit_offset / 8, mad::IpHeader::kSize);
  if (std::ranges::any_of(room, [](uint8_t byte) { return byte != 0; })) return;
  const auto source_port =
      static_cast<uint16_t>(kFirstEphemeralPort | mad.Get(mad::kReq.local_comm_id).value());
  std::ranges::copy(mad::MakeIpHeader(real_.local_ip, source_port, real_.peer_ip).bytes,
                    room.begin());
}

absl::Status Bridge::Transmit(const mad::Mad& mad) {
  mad::MadSent sent{
      mad, to_peer_, port().number, port().lid, path().Get(mad::kPathRecord.p_key), roles_.peer};
  sent.mad.Set(mad::kHeader.class_version, real_.class_version);
  AddIpHeader(sent.mad);
  mad::Mad on_wire = sent.mad;
  const fabric::Fate fate = run_->world().fabric().RecordAndFault(roles_.local, sent, on_wire);
  for (uint32_t copy = 0; !fate.dropped && copy <= fate.duplicates; ++copy) {
    if (fate.delayed) {
      run_->world().queue().After(fate.delay, [this, on_wire] { Launch(on_wire); });
    } else {
      Launch(on_wire);
    }
  }
  return send_error_;
}

void Bridge::Launch(const mad::Mad& mad) {
  send_error_.Update(channel_->Send(mad, to_peer_, Duration::zero()));
}

absl::Status Bridge::AwaitStep(Time deadline) {
  sim::EventQueue& queue = run_->world().queue();
  deadline_ = deadline;
  const Time due = std::min(deadline, queue.NextTime().value_or(deadline));
  const size_t steps = queue.pending();
  const size_t entries = run_->history().entries().size();
  // An event of the adapter or the port reaches the CM outside any step.
  const auto cm_acted = [&] { return run_->history().entries().size() != entries; };
  real_.loop.RunUntil(
      [&] {
        return queue.pending() != steps || cm_acted() || !send_error_.ok() || real_.interrupted();
      },
      std::max(due - WallTime(), Duration::zero()));
  if (real_.interrupted()) return Failure("interrupted");
  if (!send_error_.ok()) return Failure(absl::StrCat("cannot send: ", send_error_.message()));
  // Keeps the queue from running ahead of the wall clock.
  if (WallTime() < due || cm_acted()) queue.At(std::min(WallTime(), deadline), [] {});
  return absl::OkStatus();
}

// What a wait finds as it ends counts as within it, so that oversleeping cannot pass an
// `expect no`.
void Bridge::OnMad(const mad::Mad& mad, const mad::Address& from) {
  run_->world().queue().At(std::min(WallTime(), deadline_),
                           [this, mad, from] { Arrive(mad, from); });
}

void Bridge::Arrive(const mad::Mad& mad, const mad::Address& from) {
  fabric::Fabric& fabric = run_->world().fabric();
  run_->world().queue().set_cause(0);
  const bool is_peers = to_peer_.grh
                            ? from.grh && from.grh->gid == to_peer_.grh->gid
                            : from.lid.value() >> port().lmc == to_peer_.lid.value() >> port().lmc;
  if (!is_peers) {
    fabric.Emit(roles_.local, mad::Logged{mad::Severity::kWarning, "cm",
                                          absl::StrCat("ignored a ", mad::MadType::Of(mad).name(),
                                                       " that is not from the peer")});
    return;
  }
  mad::Address to_us = from;
  to_us.lid = port().lid;
  to_us.q_key = kGsiQKey;
  if (to_us.grh) to_us.grh->gid = path().Get(mad::kPathRecord.sgid);
  const PKey p_key = path().Get(mad::kPathRecord.p_key);
  const mad::EventId sent =
      fabric.Emit(roles_.peer, mad::MadSent{mad, to_us, 1, from.lid, p_key, roles_.local});
  fabric.Emit(roles_.local, mad::MadReceived{mad, from, port().number, port().lid, p_key, sent});
  if (cm_ != nullptr) cm_->OnMad(mad, from);
}

}  // namespace weft::scenarios
