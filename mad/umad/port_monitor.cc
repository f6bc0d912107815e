#include "mad/umad/port_monitor.h"

#include <utility>

#include "mad/umad/local_ports.h"

namespace weft::umad {
namespace {

using mad::PortChange;

constexpr Duration kPollInterval = std::chrono::seconds(1);

bool IsOwnPortInfo(const mad::Mad& response, PortNumber own) {
  const auto asked = static_cast<PortNumber>(response.attribute_modifier());
  return response.mgmt_class() == mad::MgmtClass::kSubnDirected &&
         response.attribute_id() == mad::PortInfo::kId && response.status() == 0 &&
         response.Get(mad::kSmp.hop_count) == 0 &&
         response.Get(mad::kSmp.dr_dlid) == kPermissiveLid && (asked == 0 || asked == own);
}

mad::PortStatus Updated(mad::PortStatus status, const mad::PortInfo& info) {
  using mad::kPortInfo;
  status.state = std::min(info.Get(kPortInfo.port_state), mad::PortState::kActive);
  status.lid = info.Get(kPortInfo.lid);
  status.lmc = info.Get(kPortInfo.lmc);
  status.sm_lid = info.Get(kPortInfo.master_sm_lid);
  status.sm_sl = info.Get(kPortInfo.master_sm_sl);
  return status;
}

}  // namespace

PortMonitor::PortMonitor(EventLoop& loop, const LocalPort& port)
    : loop_(loop), kernel_(KernelPort::Find(port)), last_read_(port), status_(port.status) {
  if (kernel_ != nullptr) {
    kernel_->WatchEvents(loop, [this](ibv_event_type event) {
      Refresh();
      if (event == IBV_EVENT_CLIENT_REREGISTER) Note(PortChange::kClientReregister);
    });
  }
  Poll();
}

Handle PortMonitor::Watch(Watcher watcher) {
  const uint64_t id = ++last_watcher_id_;
  watchers_[id] = std::make_shared<Watcher>(std::move(watcher));
  return Handle([this, id] { watchers_.erase(id); });
}

void PortMonitor::OnResponse(const mad::Mad& response) {
  if (!IsOwnPortInfo(response, status_.number)) return;
  const auto info = response.payload<mad::PortInfo>();
  status_.subnet_timeout = info.Get(mad::kPortInfo.subnet_timeout);
  mad::PortStatus told = Updated(status_, info);
  // The library's word is the later one, if it has any: ibsim's never changes.
  if (told != status_ && !Refresh()) Adopt(std::move(told));
}

void PortMonitor::OnRemoved() {
  poll_timer_.Cancel();
  kernel_.reset();
  status_.state = mad::PortState::kDown;
  Note(PortChange::kRemoved);
}

void PortMonitor::Poll() {
  Refresh();
  poll_timer_ = loop_.After("", kPollInterval, [this] { Poll(); });
}

bool PortMonitor::Refresh() {
  std::optional<LocalPort> now = ReadAgain(last_read_);
  if (!now) return false;
  if (kernel_ != nullptr) now->status.gids = kernel_->ReadGids();
  if (now->status == last_read_.status) return false;
  last_read_ = *now;
  now->status.subnet_timeout = status_.subnet_timeout;
  Adopt(std::move(now->status));
  return true;
}

void PortMonitor::Adopt(mad::PortStatus status) {
  const mad::PortStatus old = std::exchange(status_, std::move(status));
  if (status_.state != old.state) Note(PortChange::kState);
  if (status_.lid != old.lid || status_.lmc != old.lmc) Note(PortChange::kLid);
  if (status_.sm_lid != old.sm_lid || status_.sm_sl != old.sm_sl) Note(PortChange::kSmLid);
  if (status_.gids != old.gids) Note(PortChange::kGids);
  if (status_.p_keys != old.p_keys) Note(PortChange::kPKeys);
}

void PortMonitor::Note(PortChange change) {
  if (watchers_.empty()) return;
  unannounced_.insert(change);
  if (!announcement_.pending()) announcement_ = loop_.After("", Duration(), [this] { Announce(); });
}

void PortMonitor::Announce() {
  const auto watchers = watchers_;
  for (const PortChange change : std::exchange(unannounced_, {})) {
    for (const auto& [id, watcher] : watchers) {
      if (watchers_.contains(id)) (*watcher)(change);
    }
  }
}

}  // namespace weft::umad
