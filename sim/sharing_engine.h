// Max-min sharing of links among flows: the seam between FlowNetwork and the module that wraps
// SimGrid. The module links nothing of ours, so only standard types cross it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::sim {

// One direction of a cable.
struct Link {
  uint64_t id = 0;  // Any number that tells it from the others.
  uint64_t bits_per_second = 0;
  // The engine ignores these two; see LinkLedger.
  uint8_t lane = 0;  // That of the flow that names the link, below 16.
  bool is_arbitrated = false;

  friend bool operator==(const Link&, const Link&) = default;
};

// A process has one, which lasts as long as it does. Times are nanoseconds since the last Reset.
class SharingEngine {
 public:
  struct Rate {
    uint64_t flow = 0;
    double bits_per_second = 0;
  };

  // Loads the module at the first call. Null, with the cause in `error`, if that fails.
  static SharingEngine* Load(std::string& error);

  // Where to look first, for a program that is not installed with the module.
  static void SetModuleFolder(const std::string& folder);

  // Forgets all flows and links. What follows does not depend on what went before.
  virtual void Reset() = 0;

  // Neither `links` nor `bytes` is empty, and `flow` is not running.
  virtual void Start(uint64_t flow, const std::vector<Link>& links, uint64_t bytes) = 0;
  // `flow` is running.
  virtual void Cancel(uint64_t flow) = 0;
  virtual double BytesLeft(uint64_t flow) = 0;

  // When a flow ends or the shares change, unless one is started or cancelled before. Some flow is
  // running.
  virtual double NextChange() = 0;
  // Returns the flows that ended on the way, in rising order.
  virtual std::vector<uint64_t> AdvanceTo(double time) = 0;

  // Returns the flows whose shares have been worked out since the last call, in that order. Some
  // may have ended since, or be listed twice.
  virtual std::vector<Rate> TakeRates() = 0;
  // Changes links that running flows use, and works out the shares at once.
  virtual void SetBandwidths(const std::vector<Link>& links) = 0;

  // Times that are closer than this are the same time.
  static constexpr double kPrecision = 1e-3;

 protected:
  ~SharingEngine() = default;
};

}  // namespace weft::sim

// What the module exports.
extern "C" weft::sim::SharingEngine* WeftCreateSharingEngine();
