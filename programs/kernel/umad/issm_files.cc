#include "programs/kernel/umad/issm_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "mad/umad/descriptor.h"

namespace weft::programs {

absl::StatusOr<std::string> IsSmFiles::PathOf(fabric::PortRef port) {
  std::string path = absl::StrCat(folder_, "/issm", port.node.value(), ".", int{port.port});
  if (files_.contains(port)) return path;
  if (mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0) return absl::ErrnoToStatus(errno, path);
  files_[port].path = path;
  if (looks_by_itself_ && next_look_ == 0) KeepLooking();
  return path;
}

void IsSmFiles::Look() {
  for (auto& [port, file] : files_) {
    const umad::Descriptor writer(open(file.path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    if (!writer.is_open()) {
      if (errno == ENXIO) file.claim.Release();
    } else if (!file.claim.held()) {
      // If another SM has the port, this one's turn comes when that has gone.
      file.claim = site_.host(port.node)->transport(port.port).ClaimIsSm().value_or(Handle());
    }
  }
}

void IsSmFiles::KeepLooking() {
  next_look_ = site_.fabric().queue().After(std::chrono::milliseconds(50), [this] {
    Look();
    KeepLooking();
  });
}

void IsSmFiles::Forget(NodeId node) {
  for (const auto& [port, file] : files_) {
    if (port.node == node) unlink(file.path.c_str());
  }
  std::erase_if(files_, [&](const auto& entry) { return entry.first.node == node; });
}

}  // namespace weft::programs
