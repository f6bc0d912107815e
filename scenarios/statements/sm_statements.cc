// Starting, stopping and prodding SMs, and expectations about the tables that they write.
#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/statements/sm_settings.h"
#include "scenarios/statements/statements.h"
#include "scenarios/world/subnet_managers.h"
#include "sm/smp/fault_log.h"

namespace weft::scenarios {
namespace {

void LogAtSm(Run& run, fabric::PortRef port, mad::Severity severity,
             const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    run.world().host(port.node)->env().Log(severity, sm::kLogComponent, line);
  }
}

Step ReadSmStart(Arguments& arguments) {
  Scope& scope = arguments.scope();
  const Place on = arguments.Required("on").EndPlace();
  const fabric::PortRef port{on.node, on.port.value_or(scope.topology().DefaultPort(on.node).port)};
  const auto settings = std::make_shared<const SmSettings>(arguments);
  const sm::Configuration configuration = arguments.ValueOr(settings->Load(scope.files()), {});
  if (const absl::Status valid = configuration.options.Validate(); !valid.ok()) {
    arguments.Fail(valid.message());
  }
  if (!scope.running()) {
    scope.sm_settings()[port] = settings;
    std::ranges::copy(configuration.warnings, std::back_inserter(scope.warnings()));
  }
  return [=, &scope](Run& run) {
    WEFT_RETURN_IF_ERROR(run.sms().Start(port, configuration.options));
    scope.sm_settings()[port] = settings;
    LogAtSm(run, port, mad::Severity::kWarning, configuration.warnings);
    return absl::OkStatus();
  };
}

// Acts on the SM that is running at on=.
Step OnRunningSm(const Place& on,
                 std::function<absl::Status(Run&, fabric::PortRef, sm::SubnetManager&)> action) {
  return [on, action = std::move(action)](Run& run) {
    for (const auto& [port, sm] : run.sms().all()) {
      if (on.Includes(port) && sm->state() != sm::State::kStopped) return action(run, port, *sm);
    }
    return absl::FailedPreconditionError("no SM is running there");
  };
}

Step ReadSmStop(Arguments& arguments) {
  return OnRunningSm(arguments.Required("on").EndPlace(),
                     [](Run& run, fabric::PortRef port, sm::SubnetManager& sm) {
                       sm.Stop();
                       run.world().Resume(port.node);
                       return absl::OkStatus();
                     });
}

Step ReadSmKill(Arguments& arguments) {
  return OnRunningSm(arguments.Required("on").EndPlace(),
                     [](Run& run, fabric::PortRef port, sm::SubnetManager&) {
                       run.sms().Kill(port);
                       return absl::OkStatus();
                     });
}

// Before the run, this finds the keys with bad values, and reads the files that the run will need.
void CheckSmSweep(const Place& on, const SmSettings& keys, Arguments& arguments) {
  Scope& scope = arguments.scope();
  for (auto& [port, settings] : scope.sm_settings()) {
    if (!on.Includes(port)) continue;
    const SmSettings merged = settings->With(keys);
    const absl::StatusOr<sm::Configuration> configuration = merged.Load(scope.files());
    if (!configuration.ok()) continue;
    if (const absl::Status valid = configuration->options.Validate(); !valid.ok()) {
      arguments.Fail(valid.message());
    }
    settings = std::make_shared<const SmSettings>(merged);
  }
}

// As on SIGHUP, a mistake in a file is logged and changes nothing. It does not fail the line.
absl::Status ReloadSm(const SmSettings& keys, Scope& scope, Run& run, fabric::PortRef port,
                      const sm::SubnetManager& sm) {
  const sm::Options& running = run.sms().options(port);
  std::shared_ptr<const SmSettings>& settings = scope.sm_settings()[port];
  if (settings == nullptr) settings = std::make_shared<const SmSettings>(running);
  const SmSettings merged = settings->With(keys);
  absl::StatusOr<sm::Configuration> next = merged.Load(scope.files());
  absl::Status status = next.status();
  if (next.ok() && !next->options.reconfigure) {
    status = sm::CheckNoFileIsLost({.options = running}, *next);
  }
  if (!status.ok()) {
    LogAtSm(run, port, mad::Severity::kError,
            {absl::StrCat("the configuration stays as it was: ", status.message())});
    return absl::OkStatus();
  }
  // In these two states the SM checks the subnet itself before it takes over.
  if (sm.state() != sm::State::kStandby && sm.state() != sm::State::kNotActive) {
    sm::KeepRunningAddresses(running, *next);
  }
  status = run.sms().Reload(port, next->options);
  // No optional=1 may hide this.
  if (absl::IsInvalidArgument(status) && next->options.Validate().ok()) {
    run.Abort(
        Failure(absl::StrCat("invariant broken: an SM refuses valid options: ", status.message())));
  }
  WEFT_RETURN_IF_ERROR(status);
  settings = std::make_shared<const SmSettings>(merged);
  LogAtSm(run, port, mad::Severity::kWarning, next->warnings);
  return absl::OkStatus();
}

Step ReadSmSweep(Arguments& arguments) {
  Scope& scope = arguments.scope();
  const Place on = arguments.Required("on").EndPlace();
  const SmSettings keys(arguments);
  if (!scope.running()) CheckSmSweep(on, keys, arguments);
  return OnRunningSm(on, [keys, &scope](Run& run, fabric::PortRef port, sm::SubnetManager& sm) {
    return ReloadSm(keys, scope, run, port, sm);
  });
}

Step ReadExpectLft(Arguments& arguments) {
  const NodeId node = arguments.Word("a switch").Node();
  if (!arguments.scope().topology().node(node).is_switch())
    arguments.Fail("only a switch has a forwarding table");
  const Lid lid(static_cast<uint16_t>(arguments.Required("lid").Number(16)));
  const uint64_t wanted = arguments.Required("port").Number(8);
  return [=](Run& run) {
    const PortNumber actual = run.world().fabric().forwarding_tables().OutputPort(node, lid);
    if (actual == wanted) return absl::OkStatus();
    return Failure(absl::StrFormat("expected %s to send LID %d to port %d; its table says %d",
                                   QuotedIfNeeded(run.world().names()[node]), lid.value(), wanted,
                                   actual));
  };
}

// Without the zeros at its end.
std::string FormatKeyTable(absl::Span<const PKey> keys) {
  while (!keys.empty() && keys.back() == PKey()) keys.remove_suffix(1);
  return absl::StrJoin(keys, ",", [](std::string* out, PKey key) {
    absl::StrAppendFormat(out, "0x%04x", key.value());
  });
}

Step ReadExpectPKeys(Arguments& arguments) {
  const Place place = arguments.Word("a node").EndPlace();
  std::vector<PKey> keys;
  for (const absl::string_view word : absl::StrSplit(arguments.Required("is").Text(), ',')) {
    const uint64_t key = ParseNumber(word).value_or(UINT64_MAX);
    if (key > UINT16_MAX) arguments.Fail("is= takes P_Keys with commas, as in 0xffff,0x8001");
    keys.emplace_back(static_cast<uint16_t>(key));
  }
  return [place, wanted = FormatKeyTable(keys)](Run& run) {
    const fabric::PortRef port = PortOf(run.world().fabric(), place);
    const std::string actual = FormatKeyTable(run.world().fabric().port(port).p_keys());
    if (actual == wanted) return absl::OkStatus();
    return Failure(absl::StrCat("expected ", run.world().names().PortName(port),
                                " to hold the P_Keys ", wanted, "; it holds ", actual));
  };
}

}  // namespace

std::vector<Verb> SmVerbs() {
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"sm start", kCall, ReadSmStart},
          {"sm stop", kCall, ReadSmStop},
          {"sm kill", kCall, ReadSmKill},
          {"sm sweep", kCall, ReadSmSweep},
          {"expect lft", Verb::Kind::kWait, ReadExpectLft},
          {"expect p_keys", Verb::Kind::kWait, ReadExpectPKeys}};
}

}  // namespace weft::scenarios
