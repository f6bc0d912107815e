// One program for all targets, since each would take as long to link. $WEFT_FUZZ names the target.
#include <cstdint>
#include <cstdlib>
#include <map>

#include "mad/support/check.h"
#include "tests/fuzz/targets.h"

namespace weft::fuzz {
namespace {

using Target = void (*)(const std::string&);

Target ChosenTarget() {
  const std::map<std::string, Target> targets = {
      {"scenario", FuzzScenario}, {"topology", FuzzTopology}, {"tables", FuzzTables},
      {"configs", FuzzConfigs},   {"pcap", FuzzImport},       {"log", FuzzImport},
      {"trace", FuzzTrace},       {"mads", FuzzMads},         {"socket", FuzzSocket},
      {"commands", FuzzCommands}};
  const char* name = std::getenv("WEFT_FUZZ");
  WEFT_CHECK(name != nullptr && targets.contains(name), "WEFT_FUZZ names a target");
  return targets.at(name);
}

}  // namespace
}  // namespace weft::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target = weft::fuzz::ChosenTarget();
  target(std::string(data, data + size));
  return 0;
}
