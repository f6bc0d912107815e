#include "hca_model/mad/mad_port.h"

#include <algorithm>
#include <utility>

#include "hca_model/mad/mad_channel.h"
#include "mad/registration.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "sim/random.h"

namespace weft::hca_model {
namespace {

constexpr const char* kPortIsDiverted = "a guest has this port";

// The seed shifts the IDs of all nodes alike, so it never changes how two TIDs compare. Each boot
// has its own range, so that a response to an earlier one finds no channel.
uint32_t ChannelIdBase(const fabric::Fabric& fabric, NodeId node) {
  const auto shift = static_cast<uint32_t>(sim::DeriveSeed(fabric.seed(), "TID") >> 40);
  return shift + (fabric.boot_count(node) << 16);
}

}  // namespace

MadPort::MadPort(fabric::Fabric& fabric, fabric::PortRef ref, Backlog& backlog)
    : fabric_(fabric),
      ref_(ref),
      backlog_(backlog),
      status_(fabric.StatusOf(ref)),
      last_channel_id_(ChannelIdBase(fabric, ref.node)) {}

MadPort::~MadPort() {
  WEFT_CHECK(channels_.empty(), "a Transport outlives its Channels");
  for (const sim::EventQueue::Ticket ticket : announcements_) fabric_.queue().Cancel(ticket);
}

absl::StatusOr<std::unique_ptr<mad::Channel>> MadPort::Register(
    const mad::Registration& registration, mad::Receiver& receiver) {
  WEFT_RETURN_IF_ERROR(mad::CheckRegistration(registration));
  if (diverted_) return absl::AlreadyExistsError(kPortIsDiverted);
  for (const MadChannel* other : channels_) {
    if (mad::Overlap(other->registration(), registration)) {
      return absl::AlreadyExistsError("another agent has registered one of these methods");
    }
  }
  auto channel = std::make_unique<MadChannel>(*this, ++last_channel_id_, registration, receiver);
  channels_.push_back(channel.get());
  return channel;
}

absl::StatusOr<Handle> MadPort::ClaimIsSm() {
  if (diverted_) return absl::AlreadyExistsError(kPortIsDiverted);
  if (fabric_.port(ref_).is_sm()) return absl::AlreadyExistsError("another SM runs on this port");
  fabric_.SetIsSm(ref_, true);
  return Handle([this] { fabric_.SetIsSm(ref_, false); });
}

size_t MadPort::pending_sends() const {
  size_t count = 0;
  for (const MadChannel* channel : channels_) count += channel->pending_sends();
  return count;
}

size_t MadPort::pending_sends(Tid of_same_channel) const {
  const MadChannel* channel = FindChannel(static_cast<uint32_t>(of_same_channel.value() >> 32));
  return channel != nullptr ? channel->pending_sends() : 0;
}

bool MadPort::awaits_smp() const {
  return std::ranges::any_of(channels_, [](const MadChannel* channel) {
    const mad::MgmtClass own = channel->registration().mgmt_class;
    return channel->pending_sends() != 0 &&
           (own == mad::MgmtClass::kSubnDirected || own == mad::MgmtClass::kSubnLidRouted);
  });
}

MadChannel* MadPort::FindChannel(uint32_t id) const {
  const auto found =
      std::ranges::find_if(channels_, [id](const MadChannel* one) { return one->id() == id; });
  return found == channels_.end() ? nullptr : *found;
}

MadChannel* MadPort::FindListener(const mad::Mad& request) const {
  const auto found = std::ranges::find_if(channels_, [&](const MadChannel* channel) {
    return mad::Claims(channel->registration(), request);
  });
  return found == channels_.end() ? nullptr : *found;
}

fabric::Software::Verdict MadPort::OnMad(const mad::Mad& mad, const mad::Address& from) {
  using Verdict = fabric::Software::Verdict;
  const bool is_response = mad.is_response();
  MadChannel* channel =
      is_response ? FindChannel(static_cast<uint32_t>(mad.tid().value() >> 32)) : FindListener(mad);
  if (channel == nullptr) return is_response ? Verdict::kNoPendingSend : Verdict::kNoReceiver;
  // Before the match, so that a send whose response finds no room still times out.
  if (!backlog_.has_room_for_mad()) return Verdict::kQueueFull;
  if (is_response && !channel->CompleteSend(mad) && !mad.is_rmpp()) return Verdict::kNoPendingSend;

  if (backlog_.paused()) {
    backlog_.HoldMad([this, id = channel->id(), mad, from] {
      if (MadChannel* survivor = FindChannel(id)) survivor->receiver().OnMad(mad, from);
    });
  } else {
    channel->receiver().OnMad(mad, from);
  }
  return Verdict::kTaken;
}

void MadPort::ReportTimeout(Tid tid, uint32_t channel_id) {
  backlog_.RunOrHold([this, tid, channel_id] {
    if (MadChannel* survivor = FindChannel(channel_id)) survivor->receiver().OnTimeout(tid);
  });
}

Handle MadPort::WatchPort(Watcher watcher) {
  const uint64_t id = ++last_watcher_id_;
  watchers_.emplace(id, std::make_shared<Watcher>(std::move(watcher)));
  return Handle([this, id] { watchers_.erase(id); });
}

void MadPort::OnChange(mad::PortChange change) {
  status_ = fabric_.StatusOf(ref_);
  sim::EventQueue::Ticket& announcement = announcements_[static_cast<size_t>(change)];
  if (watchers_.empty() || announcement != 0) return;
  announcement = fabric_.queue().After(
      Duration(), [this, change] { backlog_.RunOrHold([this, change] { Announce(change); }); });
}

void MadPort::Announce(mad::PortChange change) {
  announcements_[static_cast<size_t>(change)] = 0;
  const uint64_t last = last_watcher_id_;
  for (auto next = watchers_.begin(); next != watchers_.end() && next->first <= last;) {
    const auto [id, watcher] = *next;
    (*watcher)(change);
    next = watchers_.upper_bound(id);
  }
}

}  // namespace weft::hca_model
