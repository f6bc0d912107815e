// What an administrator does to nodes and cables, and to the SM, CM and adapter on a node.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"
#include "scenarios/verbs/verbs.h"

namespace weft::scenarios {
namespace {

// For what cannot fail.
Step Doing(std::function<void(Run&)> action) {
  return [action = std::move(action)](Run& run) {
    action(run);
    return absl::OkStatus();
  };
}

Step ReadSmStart(Arguments& arguments) {
  const Place on = arguments.Required("on").EndPlace();
  sm::Options options;
  const auto read_int = [&](const char* key, int& value) {
    value = static_cast<int>(arguments.Option(key).Number(31, value));
  };
  read_int("priority", options.priority);
  if (const Argument routing = arguments.Option("routing")) options.routing = routing.Text();
  read_int("window", options.window);
  read_int("subnet_timeout", options.subnet_timeout);
  options.sweep_interval = arguments.Option("sweep").Time(options.sweep_interval);
  options.smp_retry.timeout = arguments.Option("smp_timeout").Time(options.smp_retry.timeout);
  read_int("smp_retries", options.smp_retry.retries);
  if (const absl::Status valid = options.Validate(); !valid.ok()) arguments.Fail(valid.message());
  const fabric::PortRef port{
      on.node, on.port.value_or(arguments.scope().topology().DefaultPort(on.node).port)};
  return [=](Run& run) { return run.world().StartSm(port, options); };
}

// Acts on the SM that is running at on=.
Step OnRunningSm(Arguments& arguments,
                 void (*action)(World&, fabric::PortRef, sm::SubnetManager&)) {
  return [on = arguments.Required("on").EndPlace(), action](Run& run) {
    for (const auto& [port, sm] : run.world().sms()) {
      if (!on.Includes(port) || sm->state() == sm::State::kStopped) continue;
      action(run.world(), port, *sm);
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError("no SM is running there");
  };
}

Step ReadSmStop(Arguments& arguments) {
  return OnRunningSm(arguments, [](World& world, fabric::PortRef port, sm::SubnetManager& sm) {
    sm.Stop();
    world.host(port.node)->Resume();
  });
}

Step ReadSmKill(Arguments& arguments) {
  return OnRunningSm(arguments, [](World& world, fabric::PortRef port, sm::SubnetManager&) {
    world.KillSm(port);
  });
}

Step ReadSmSweep(Arguments& arguments) {
  return OnRunningSm(arguments,
                     [](World&, fabric::PortRef, sm::SubnetManager& sm) { sm.SweepNow(); });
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
      cm::Options options = run.world().cm_options(host);
      options.retries = retries.value_or(options.retries);
      options.response_timeout = response_timeout.value_or(options.response_timeout);
      options.timewait_keys = keys.value_or(options.timewait_keys);
      if (mra_on_duplicate) options.mra_on_duplicate = mra_on_duplicate;
      status.Update(run.world().SetCmOptions(host, options));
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
Step LosingIds(Arguments& arguments, NodeId node, void (World::*action)(NodeId)) {
  arguments.scope().LoseIdsOn(node, arguments.line());
  return Doing([=](Run& run) {
    run.applications().LoseAllOn(node);
    (run.world().*action)(node);
  });
}

Step ReadScript(Arguments& arguments) {
  const NodeId node = arguments.Word("a node").Node();
  arguments.scope().Script(node);
  return LosingIds(arguments, node, &World::Script);
}

Step ReadPowerOff(Arguments& arguments) {
  return LosingIds(arguments, arguments.Word("a node").Node(), &World::PowerOff);
}

Step ReadReboot(Arguments& arguments) {
  return LosingIds(arguments, arguments.Word("a node").Node(), &World::Reboot);
}

Step ReadMute(Arguments& arguments) {
  return Doing(
      [node = arguments.Word("a node").Node()](Run& run) { run.world().fabric().Mute(node); });
}

template <void (fabric::Fabric::*Action)(fabric::PortRef)>
Step ReadLink(Arguments& arguments) {
  const fabric::PortRef port = arguments.Word("a port, as NODE:PORT").CabledPort();
  return Doing([=](Run& run) { (run.world().fabric().*Action)(port); });
}

}  // namespace

std::vector<Verb> NodeVerbs() {
  constexpr Verb::Kind kAction = Verb::Kind::kAction;
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"sm start", kCall, ReadSmStart},
          {"sm stop", kCall, ReadSmStop},
          {"sm kill", kCall, ReadSmKill},
          {"sm sweep", kCall, ReadSmSweep},
          {"cm", kCall, ReadCmSettings},
          {"hca", kAction, ReadHcaSettings},
          {"script", kAction, ReadScript},
          {"poweroff", kAction, ReadPowerOff},
          {"reboot", kAction, ReadReboot},
          {"mute", kAction, ReadMute},
          {"link down", kAction, ReadLink<&fabric::Fabric::LinkDown>},
          {"link up", kAction, ReadLink<&fabric::Fabric::LinkUp>}};
}

}  // namespace weft::scenarios
