// The statements that undo what faults have broken.
#include "scenarios/runner/restore.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

Step ReadRestore(Arguments& /*arguments*/) { return Restore; }

Step ReadSmRestart(Arguments& arguments) {
  const Place on = arguments.Required("on").EndPlace();
  const PortNumber port = on.port.value_or(arguments.scope().topology().DefaultPort(on.node).port);
  return [=](Run& run) { return RestartSm(run, {on.node, port}); };
}

}  // namespace

std::vector<Verb> RestoreVerbs() {
  return {{"restore", Verb::Kind::kAction, ReadRestore},
          {"sm restart", Verb::Kind::kCall, ReadSmRestart}};
}

}  // namespace weft::scenarios
