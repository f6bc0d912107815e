// What Linux knows of a port beyond what libibumad tells: its whole GID table, and its events.
#pragma once

#include <infiniband/verbs.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "mad/umad/event_loop.h"
#include "mad/umad/port_choice.h"
#include "mad/umad/verbs_objects.h"

namespace weft::umad {

class KernelPort {
 public:
  using EventHandler = absl::AnyInvocable<void(ibv_event_type)>;

  // Null unless `sysfs` has an adapter of the same name and GUID, as it has not when libibumad is
  // a simulator's.
  static std::unique_ptr<KernelPort> Find(
      const LocalPort& port, const std::filesystem::path& sysfs = "/sys/class/infiniband");

  // By index; an unused entry is zero. So is a RoCE v1 entry whose GID also has a v2 entry, since
  // v2 is what Linux's peers use unless they are told otherwise.
  std::vector<Gid> ReadGids() const;

  // Reports the port's asynchronous events for as long as this lives, which `loop` must outlive.
  // Does nothing if libibverbs cannot open the adapter.
  void WatchEvents(EventLoop& loop, EventHandler on_event);

 private:
  KernelPort(const LocalPort& port, std::filesystem::path folder)
      : ca_(port.ca), number_(port.status.number), folder_(std::move(folder)) {}

  void ReadEvent();

  const std::string ca_;
  const PortNumber number_;
  const std::filesystem::path folder_;
  EventHandler on_event_;
  Owned<ibv_context> context_;
  Handle watch_;
};

}  // namespace weft::umad
