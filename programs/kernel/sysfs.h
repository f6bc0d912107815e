// What programs see in place of /sys/class/infiniband and its kin: plain files in a folder.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "programs/kernel/devices.h"

namespace weft::programs {

class Sysfs {
 public:
  // `fabric` must outlive it. The trees are made in `folder`.
  Sysfs(fabric::Fabric& fabric, std::string folder) : fabric_(fabric), folder_(std::move(folder)) {}

  // Brings `path` up to date in the tree of a program on `places`, and returns the folder that
  // stands for "/". A program asks before each use of a path, so what it reads follows the ports'
  // state. One that `enters` a folder can go on unseen, and gets all of that class.
  absl::StatusOr<std::string> Refresh(absl::Span<const Place> places, absl::string_view path,
                                      bool enters);

 private:
  struct Tree {
    std::string root;
    std::map<std::string, std::string> files;  // As they were last written, by path.
  };

  fabric::Fabric& fabric_;
  const std::string folder_;
  std::map<std::vector<NodeId>, Tree> trees_;
};

}  // namespace weft::programs
