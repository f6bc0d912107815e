// Starting, stopping and prodding SMs.
#include "scenarios/verbs/verbs.h"

namespace weft::scenarios {
namespace {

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

}  // namespace

std::vector<Verb> SmVerbs() {
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"sm start", kCall, ReadSmStart},
          {"sm stop", kCall, ReadSmStop},
          {"sm kill", kCall, ReadSmKill},
          {"sm sweep", kCall, ReadSmSweep}};
}

}  // namespace weft::scenarios
