// What an administrator does to nodes and cables, and to the CM and adapter on a node.

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"
#include "scenarios/statements/device_statements.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

// For what cannot fail.
Step Doing(std::function<void(Run&)> action) {
  return [action = std::move(action)](Run& run) {
    action(run);
    return absl::OkStatus();
  };
}

// on=NODE, or on=* for every host.
std::vector<NodeId> ReadHosts(Arguments& arguments) {
  const Argument on = arguments.Required("on");
  if (on.Is("*")) return arguments.scope().HostsWithCm();
  const NodeId node = on.Node();
  if (arguments.scope().topology().node(node).is_switch()) {
    arguments.Fail(absl::StrCat(QuotedIfNeeded(on.Text()), " is a switch, not a host"));
  }
  return {node};
}

Step ReadCmSettings(Arguments& arguments) {
  const std::vector<NodeId> hosts = ReadHosts(arguments);
  const auto read = [&](const char* key, unsigned bits) {
    const Argument option = arguments.Option(key);
    return option ? std::optional(static_cast<uint8_t>(option.Number(bits))) : std::nullopt;
  };
  const std::optional<uint8_t> retries = read("retries", 4);
  const std::optional<uint8_t> response_timeout = read("response_timeout", 5);
  const std::optional<uint8_t> mra_on_duplicate = read("mra_on_duplicate", 5);
  std::optional<cm::TimewaitKeys> keys;
  if (const Argument option = arguments.Option("timewait_keys")) {
    keys = static_cast<cm::TimewaitKeys>(option.Choice({"release", "keep"}));
  }
  return [=](Run& run) {
    absl::Status status;
    for (const NodeId host : hosts) {
      cm::Options options = run.cms().options(host);
      options.retries = retries.value_or(options.retries);
      options.response_timeout = response_timeout.value_or(options.response_timeout);
      options.timewait_keys = keys.value_or(options.timewait_keys);
      if (mra_on_duplicate) options.mra_on_duplicate = mra_on_duplicate;
      status.Update(run.cms().SetOptions(host, options));
    }
    return status;
  };
}

Step ReadHcaSettings(Arguments& arguments) {
  const std::vector<NodeId> hosts = ReadHosts(arguments);
  const auto reuse = static_cast<hca_model::QpnReuse>(
      arguments.Option("qpn_reuse").Choice({"never", "immediate"}));
  return Doing([=](Run& run) {
    for (const NodeId host : hosts) run.world().SetQpnReuse(host, reuse);
  });
}

// For the statements that take a node's CM, and all of its IDs, away.
Step LosingIds(Arguments& arguments, NodeId node, std::function<void(Run&)> action) {
  arguments.scope().LoseIdsOn(node, arguments.line());
  return Doing(std::move(action));
}

Step ReadScript(Arguments& arguments) {
  const NodeId node = arguments.Word("a node").Node();
  arguments.scope().Script(node);
  return LosingIds(arguments, node, [=](Run& run) { run.cms().Script(node); });
}

Step ReadPowerOff(Arguments& arguments) {
  const NodeId node = arguments.Word("a node").Node();
  return LosingIds(arguments, node, [=](Run& run) { run.world().PowerOff(node); });
}

Step ReadReboot(Arguments& arguments) {
  const NodeId node = arguments.Word("a node").Node();
  Step reboot = LosingIds(arguments, node, [=](Run& run) { run.world().Reboot(node); });
  const Argument guid = arguments.Option("guid");
  if (!guid) return reboot;
  return [node, guid = Guid(guid.NumberBetween(1, UINT64_MAX, 1)), reboot](Run& run) {
    run.world().PowerOff(node);
    run.world().fabric().SetGuid(node, guid);
    return reboot(run);
  };
}

Step ReadRecable(Arguments& arguments) {
  const fabric::PortRef a = arguments.Word("a port, as NODE:PORT").CabledPort();
  const fabric::PortRef b = arguments.Word("a second port").CabledPort();
  return Doing([=](Run& run) {
    run.world().fabric().Recable(a, b);
    run.swapped_plugs().emplace_back(a, b);
  });
}

Step ReadBabble(Arguments& arguments) {
  const fabric::PortRef port = arguments.Word("a port, as NODE:PORT").CabledPort();
  const auto trap = static_cast<uint16_t>(arguments.Option("trap").NumberBetween(129, 131, 131));
  const Duration interval = arguments.Option("every").Time(std::chrono::milliseconds(10));
  if (interval < std::chrono::microseconds(1)) arguments.Fail("every= must be at least 1us");
  return Doing([=](Run& run) { run.world().fabric().Babble(port, trap, interval); });
}

Step ReadMute(Arguments& arguments) {
  return Doing(
      [node = arguments.Word("a node").Node()](Run& run) { run.world().fabric().Mute(node); });
}

Step ReadLinkDown(Arguments& arguments) {
  const fabric::PortRef port = arguments.Word("a port, as NODE:PORT").CabledPort();
  return Doing([=](Run& run) { run.world().fabric().LinkDown(port); });
}

Step ReadLinkUp(Arguments& arguments) {
  const fabric::PortRef port = arguments.Word("a port, as NODE:PORT").CabledPort();
  return Doing([port, rate = ReadLinkRate(arguments)](Run& run) {
    if (rate) run.world().fabric().SetCableRate(port, *rate);
    run.world().fabric().LinkUp(port);
  });
}

}  // namespace

std::vector<Verb> NodeVerbs() {
  constexpr Verb::Kind kAction = Verb::Kind::kAction;
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"cm", kCall, ReadCmSettings},        {"hca", kAction, ReadHcaSettings},
          {"script", kAction, ReadScript},      {"poweroff", kAction, ReadPowerOff},
          {"reboot", kAction, ReadReboot},      {"mute", kAction, ReadMute},
          {"recable", kAction, ReadRecable},    {"babble", kAction, ReadBabble},
          {"link down", kAction, ReadLinkDown}, {"link up", kAction, ReadLinkUp}};
}

}  // namespace weft::scenarios
