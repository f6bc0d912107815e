// A fabric that is up, for the targets that feed a running one.
#pragma once

#include "fabric/topology/load.h"
#include "mad/support/check.h"
#include "scenarios/runner/interpreter.h"

namespace weft::fuzz {

// The opening that most of the library has, so that its MADs fit here.
struct LiveFabric {
  LiveFabric() {
    scenarios::Interpreter interpreter(run);
    for (const char* line :
         {"sm start on=host0", "expect subnet up", "listen server on=host2 service=0x51",
          "connect client on=host1 to=host2 service=0x51", "sleep 1ms"}) {
      WEFT_CHECK(interpreter.Execute(line).ok(), "the fabric comes up");
    }
  }

  const fabric::Topology topology = *fabric::LoadFabric("star:hosts=3");
  scenarios::Run run{topology, fabric::NodeNames(topology), 1, {}, {}};
};

}  // namespace weft::fuzz
