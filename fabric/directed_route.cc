#include "fabric/directed_route.h"

namespace weft::fabric {
namespace {

using Action = DirectedStep::Action;

// An adapter passes nothing on, and sends only through the port that was given the SMP.
DirectedStep LeaveThrough(PortNumber port, uint8_t hop_pointer, bool first_hop, Vantage vantage) {
  const bool allowed =
      vantage.is_switch ? port != 0 : vantage.is_sender && first_hop && port == vantage.port;
  if (!allowed) return {};
  return {.action = Action::kLeave, .hop_pointer = hop_pointer, .port = port};
}

DirectedStep EndDirectedPart(Lid onward, uint8_t hop_pointer, Vantage vantage) {
  if (onward == kPermissiveLid) return {Action::kDeliver, hop_pointer};
  if (!vantage.is_switch) return {};
  return {.action = Action::kRouteByLid, .hop_pointer = hop_pointer, .lid = onward};
}

}  // namespace

bool StartsDirected(const mad::Mad& smp) {
  using mad::kSmp;
  return smp.Get(smp.Get(kSmp.returning) ? kSmp.dr_dlid : kSmp.dr_slid) == kPermissiveLid;
}

DirectedStep NextStep(const mad::Mad& smp, uint8_t hop_pointer, Vantage vantage) {
  using mad::kSmp;
  const uint8_t hops = smp.Get(kSmp.hop_count);
  if (hops > mad::kMaxHops || hop_pointer > hops + 1) return {};

  if (smp.Get(kSmp.returning)) {
    if (hop_pointer == 0) return {Action::kDeliver, hop_pointer};
    const uint8_t next = hop_pointer - 1;
    if (next == 0) return EndDirectedPart(smp.Get(kSmp.dr_slid), next, vantage);
    return LeaveThrough(smp.Get(kSmp.return_path)[next], next, next == hops, vantage);
  }
  if (hop_pointer > hops) return {Action::kDeliver, hop_pointer};
  const uint8_t next = hop_pointer + 1;
  if (next > hops) return EndDirectedPart(smp.Get(kSmp.dr_dlid), next, vantage);
  return LeaveThrough(smp.Get(kSmp.initial_path)[next], next, next == 1, vantage);
}

// Runs at every hop of every SMP.
[[gnu::flatten]] DirectedStep TakeStep(mad::Mad& smp, Vantage vantage) {
  using mad::kSmp;
  const uint8_t hop_pointer = smp.Get(kSmp.hop_pointer);
  const DirectedStep step = NextStep(smp, hop_pointer, vantage);
  if (step.action == Action::kDiscard) return step;
  if (!vantage.is_sender && hop_pointer != 0 && step.hop_pointer > hop_pointer) {
    smp.bytes[kSmp.return_path.bit_offset / 8 + hop_pointer] = vantage.port;
  }
  smp.Set(kSmp.hop_pointer, step.hop_pointer);
  return step;
}

}  // namespace weft::fabric
