#include "mad/umad/kernel_port.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string>

#include "absl/strings/str_replace.h"
#include "mad/support/text.h"

namespace weft::umad {
namespace {

// A table can have a thousand entries, but Linux fills it from the front.
constexpr size_t kLongestGidGap = 16;

// Empty if it cannot be read.
std::string ReadAttribute(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

}  // namespace

std::unique_ptr<KernelPort> KernelPort::Find(const LocalPort& port,
                                             const std::filesystem::path& sysfs) {
  const std::filesystem::path adapter = sysfs / port.ca;
  const std::string guid = absl::StrReplaceAll(ReadAttribute(adapter / "node_guid"), {{":", ""}});
  if (ParseNumber("0x" + guid) != port.status.node_guid.value()) return nullptr;
  return std::unique_ptr<KernelPort>(
      new KernelPort(port, adapter / "ports" / std::to_string(port.status.number)));
}

std::vector<Gid> KernelPort::ReadGids() const {
  std::vector<Gid> gids;
  for (size_t index = 0; index <= UINT8_MAX && index < gids.size() + kLongestGidGap; ++index) {
    const std::string entry = std::to_string(index);
    const std::optional<Gid> gid = ParseGid(ReadAttribute(folder_ / "gids" / entry));
    // An unused InfiniBand entry still shows the subnet's prefix.
    if (!gid || gid->guid == Guid(0)) continue;
    const bool is_v2 = ReadAttribute(folder_ / "gid_attrs/types" / entry) == "RoCE v2";
    const auto twin = std::ranges::find(gids, *gid);
    if (is_v2 && twin != gids.end() &&
        ReadAttribute(folder_ / "gid_attrs/types" / std::to_string(twin - gids.begin())) !=
            "RoCE v2") {
      *twin = Gid{};
    }
    gids.resize(index);
    gids.push_back(*gid);
  }
  return gids;
}

void KernelPort::WatchEvents(EventLoop& loop, EventHandler on_event) {
  absl::StatusOr<Owned<ibv_context>> context = OpenDevice(ca_);
  if (!context.ok() || fcntl((*context)->async_fd, F_SETFL, O_NONBLOCK) != 0) return;
  context_ = *std::move(context);
  on_event_ = std::move(on_event);
  watch_ = loop.WatchReadable(context_->async_fd, [this] { ReadEvent(); });
}

void KernelPort::ReadEvent() {
  ibv_async_event event{};
  if (ibv_get_async_event(context_.get(), &event) != 0) {
    if (errno != EAGAIN && errno != EINTR) watch_.Release();
    return;
  }
  ibv_ack_async_event(&event);
  // This context has no queues, so every event is a port's or the adapter's.
  if (event.element.port_num == number_) on_event_(event.event_type);
}

}  // namespace weft::umad
