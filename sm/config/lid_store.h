// Keeps each port's LIDs while no SM runs, so that a restart does not readdress the subnet.
#pragma once

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mad/ids.h"

namespace weft::sm {

// The LIDs of one port, from `first` to `last`.
struct LidRange {
  Guid port;
  Lid first;
  Lid last;

  friend bool operator==(const LidRange&, const LidRange&) = default;
};

class LidStore {
 public:
  virtual ~LidStore() = default;

  // What was last saved. A person may have edited it, so ranges may overlap or be misaligned.
  virtual std::vector<LidRange> Load() const = 0;
  // Replaces all that the store holds. After an error it holds what it did before.
  virtual absl::Status Save(std::vector<LidRange> ranges) = 0;
};

// A store that lasts as long as its owner, such as a simulated node.
class MemoryLidStore final : public LidStore {
 public:
  std::vector<LidRange> Load() const override { return ranges_; }
  absl::Status Save(std::vector<LidRange> ranges) override {
    ranges_ = std::move(ranges);
    return absl::OkStatus();
  }

 private:
  std::vector<LidRange> ranges_;
};

}  // namespace weft::sm
