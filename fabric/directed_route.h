// The hop-pointer rules of directed SMPs. A route has up to three parts: by LID to a switch, then
// port by port, then by LID again; its response takes them in reverse. They are inline
// because they run at every hop of every SMP.
#pragma once

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/mad.h"

namespace weft::fabric {

// The node that is looking at an SMP.
struct Vantage {
  bool is_switch = false;
  bool is_sender = false;
  PortNumber port = 0;  // Where the SMP came in, or was handed to be sent.
};

struct DirectedStep {
  enum class Action : uint8_t {
    kDiscard,
    kDeliver,     // To this node's SMA or software.
    kLeave,       // Through `port`, which the node may not have.
    kRouteByLid,  // To `lid`.
  };

  Action action = Action::kDiscard;
  uint8_t hop_pointer = 0;  // Its new value.
  PortNumber port = 0;
  Lid lid;
};

namespace internal {

// An adapter passes nothing on, and sends only through the port that was given the SMP.
inline DirectedStep LeaveThrough(PortNumber port, uint8_t hop_pointer, bool first_hop,
                                 Vantage vantage) {
  const bool allowed =
      vantage.is_switch ? port != 0 : vantage.is_sender && first_hop && port == vantage.port;
  if (!allowed) return {};
  return {.action = DirectedStep::Action::kLeave, .hop_pointer = hop_pointer, .port = port};
}

inline DirectedStep EndDirectedPart(Lid onward, uint8_t hop_pointer, Vantage vantage) {
  if (onward == kPermissiveLid) return {DirectedStep::Action::kDeliver, hop_pointer};
  if (!vantage.is_switch) return {};
  return {.action = DirectedStep::Action::kRouteByLid, .hop_pointer = hop_pointer, .lid = onward};
}

}  // namespace internal

// Whether its sender takes the first step, with no part by LID before it.
inline bool StartsDirected(const mad::Mad& smp) {
  using mad::kSmp;
  return (smp.Get(kSmp.returning) ? smp.Get(kSmp.dr_dlid) : smp.Get(kSmp.dr_slid)) ==
         kPermissiveLid;
}

// `hop_pointer` stands in for that of `smp`, so that a route can be followed without changing it.
// Any bytes are safe.
[[gnu::always_inline]] inline DirectedStep NextStep(const mad::Mad& smp, uint8_t hop_pointer,
                                                    Vantage vantage) {
  using mad::kSmp;
  const uint8_t hops = smp.Get(kSmp.hop_count);
  if (hops > mad::kMaxHops || hop_pointer > hops + 1) return {};

  if (smp.Get(kSmp.returning)) {
    if (hop_pointer == 0) return {DirectedStep::Action::kDeliver, hop_pointer};
    const uint8_t next = hop_pointer - 1;
    if (next == 0) return internal::EndDirectedPart(smp.Get(kSmp.dr_slid), next, vantage);
    return internal::LeaveThrough(smp.Get(kSmp.return_path)[next], next, next == hops, vantage);
  }
  if (hop_pointer > hops) return {DirectedStep::Action::kDeliver, hop_pointer};
  const uint8_t next = hop_pointer + 1;
  if (next > hops) return internal::EndDirectedPart(smp.Get(kSmp.dr_dlid), next, vantage);
  return internal::LeaveThrough(smp.Get(kSmp.initial_path)[next], next, next == 1, vantage);
}

// As NextStep, and updates the hop pointer and the return path.
[[gnu::always_inline]] inline DirectedStep TakeStep(mad::Mad& smp, Vantage vantage) {
  using mad::kSmp;
  const uint8_t hop_pointer = smp.Get(kSmp.hop_pointer);
  const DirectedStep step = NextStep(smp, hop_pointer, vantage);
  if (step.action == DirectedStep::Action::kDiscard) return step;
  if (!vantage.is_sender && hop_pointer != 0 && step.hop_pointer > hop_pointer) {
    smp.bytes[kSmp.return_path.bit_offset / 8 + hop_pointer] = vantage.port;
  }
  smp.Set(kSmp.hop_pointer, step.hop_pointer);
  return step;
}

}  // namespace weft::fabric
