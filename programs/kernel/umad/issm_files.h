// Stand-ins for /dev/infiniband/issmN: a port has IsSM while a program holds its file open.
//
// Each is a FIFO, which can be opened for writing only while it has a reader. Nothing announces a
// reader that waits in open(), so they are looked at, often.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "programs/kernel/site.h"

namespace weft::programs {

class IsSmFiles {
 public:
  // `site` must outlive it. The files are made in `folder`.
  IsSmFiles(Site& site, std::string folder, bool looks_by_itself)
      : site_(site), folder_(std::move(folder)), looks_by_itself_(looks_by_itself) {}
  IsSmFiles(const IsSmFiles&) = delete;
  IsSmFiles& operator=(const IsSmFiles&) = delete;
  ~IsSmFiles() { site_.fabric().queue().Cancel(next_look_); }

  // The node must be on.
  absl::StatusOr<std::string> PathOf(fabric::PortRef port);

  // Brings IsSM up to date now, so that a program's next call sees what its last one did.
  void Look();

  // Before the node loses power. Whoever still holds one of its files holds nothing.
  void Forget(NodeId node);

 private:
  struct File {
    std::string path;
    Handle claim;
  };

  void KeepLooking();

  Site& site_;
  const std::string folder_;
  const bool looks_by_itself_;
  std::map<fabric::PortRef, File> files_;
  sim::EventQueue::Ticket next_look_ = 0;
};

}  // namespace weft::programs
