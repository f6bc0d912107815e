// What a run sends when nothing disturbs it, so that faults can be aimed at that. The run is cut
// into stretches, and a fault can be set at the start of each.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fabric/fault.h"
#include "mad/events.h"
#include "sim/random.h"

namespace weft::scenarios {

// What a fault line must say to match a MAD, or a burst of data.
struct SendingKind {
  static SendingKind Of(const mad::Mad& mad);
  static SendingKind Of(fabric::Fault::Target target);

  enum class Family : uint8_t { kCm, kSmp, kOtherMad, kData };

  Family family = Family::kCm;
  std::string type;       // Such as "REQ" or "data".
  std::string condition;  // Such as " rmpp.type=2". Most kinds have none.
};

class Rehearsal {
 public:
  struct Moment {
    uint32_t stretch = 0;
    Duration after{};  // Since the stretch began.
  };
  struct Sending {
    SendingKind kind;
    NodeId from;
    std::optional<NodeId> to;
    Moment moment;
    uint64_t earlier = 0;  // How many of its kind that node had sent in the stretch.
  };

  // Stretches have rising numbers. What happens outside of any is not kept.
  void BeginStretch(uint32_t number, Time now);
  void EndStretch(Time now);
  void OnEvent(const mad::Event& event);
  void OnSent(SendingKind kind, NodeId from, std::optional<NodeId> to, Time now);
  // For an SM that was started before the first stretch.
  void AddSm(NodeId node) { last_sm_starts_.try_emplace(node); }

  bool has_stretches() const { return !stretches_.empty(); }
  // REQUIRES: has_stretches().
  Moment AnyMoment(sim::Random& random) const;
  // Each family is as likely, and within it each kind, so that a sweep's many SMPs do not crowd out
  // a single DREQ. The result is null if nothing was sent.
  const Sending* AnySending(sim::Random& random) const;
  // The nodes that ran an SM, each with the last stretch in which one was started there.
  const std::map<NodeId, std::optional<uint32_t>>& last_sm_starts() const {
    return last_sm_starts_;
  }

 private:
  // An even sample of one kind's sendings, so that a long run takes no more memory.
  struct Sample {
    uint64_t seen = 0;
    std::vector<Sending> kept;
  };

  std::vector<Moment> stretches_;  // The end of each.
  std::optional<Time> stretch_began_;
  std::map<std::pair<std::string, NodeId>, uint64_t> sent_in_stretch_;
  std::map<SendingKind::Family, std::map<std::string, Sample>> samples_;
  std::map<NodeId, std::optional<uint32_t>> last_sm_starts_;
  sim::Random sampler_{0, "rehearsal"};
};

}  // namespace weft::scenarios
