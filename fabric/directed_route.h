// The hop-pointer rules of directed SMPs. A route has up to three parts: by LID to a switch, then
// port by port, then by LID again; its response takes them in reverse.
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

// Whether its sender takes the first step, with no part by LID before it.
bool StartsDirected(const mad::Mad& smp);

// `hop_pointer` stands in for that of `smp`, so that a route can be followed without changing it.
// Any bytes are safe.
DirectedStep NextStep(const mad::Mad& smp, uint8_t hop_pointer, Vantage vantage);

// As NextStep, and updates the hop pointer and the return path.
DirectedStep TakeStep(mad::Mad& smp, Vantage vantage);

}  // namespace weft::fabric
