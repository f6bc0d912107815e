// Starting, stopping and prodding SMs, and expectations about the tables that they write.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/statements/statements.h"
#include "scenarios/world/subnet_managers.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/partitions_conf.h"
#include "sm/smp/fault_log.h"

namespace weft::scenarios {
namespace {

// The statement's other keys are laid over what these say.
sm::Options ReadConfigurationFiles(Arguments& arguments, std::vector<std::string>& warnings) {
  sm::Options options;
  if (const auto path = arguments.Path("config")) {
    const absl::Status status = sm::ReadOpenSmConf(*path, options, warnings);
    if (!status.ok()) arguments.Fail(status.message());
  }
  if (const auto path = arguments.Path("partitions")) {
    options.partitions =
        arguments.ValueOr(sm::ReadPartitionsConf(*path, warnings), options.partitions);
  }
  if (const Argument rules = arguments.Option("partition_rules")) {
    const absl::StatusOr<TextFile> text = TextFile::FromMemory("partition_rules", rules.Text());
    options.partitions = arguments.ValueOr(
        text.ok() ? sm::ParsePartitionsConf(*text, warnings) : text.status(), options.partitions);
  }
  if (const auto path = arguments.Path("root_guid_file")) {
    options.root_guids = arguments.ValueOr(sm::ReadGuidList(*path), {});
  }
  if (const auto path = arguments.Path("lfts_file")) options.lfts_file = *path;
  return options;
}

Step ReadSmStart(Arguments& arguments) {
  const Place on = arguments.Required("on").EndPlace();
  std::vector<std::string> warnings;
  sm::Options options = ReadConfigurationFiles(arguments, warnings);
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
  options.poll_interval = arguments.Option("poll").Time(options.poll_interval);
  read_int("poll_limit", options.poll_limit);
  read_int("recall_above", options.recall_above_nodes);
  read_int("lmc", options.lmc);
  read_int("max_op_vls", options.max_operational_vls);
  options.m_key = MKey(arguments.Option("m_key").Number(64, options.m_key.value()));
  read_int("m_key_protection", options.m_key_protect_bits);
  read_int("m_key_lease", options.m_key_lease_seconds);
  options.sm_key = arguments.Option("sm_key").Number(64, options.sm_key);
  options.sa_key = arguments.Option("sa_key").Number(64, options.sa_key);
  options.qos.enabled = arguments.Option("qos").Flag(options.qos.enabled);
  options.babbling_port_policy =
      arguments.Option("babbling_port_policy").Flag(options.babbling_port_policy);
  if (const absl::Status valid = options.Validate(); !valid.ok()) arguments.Fail(valid.message());
  const fabric::PortRef port{
      on.node, on.port.value_or(arguments.scope().topology().DefaultPort(on.node).port)};
  return [=](Run& run) {
    WEFT_RETURN_IF_ERROR(run.sms().Start(port, options));
    for (const std::string& warning : warnings) {
      run.world().host(port.node)->env().Log(mad::Severity::kWarning, sm::kLogComponent, warning);
    }
    return absl::OkStatus();
  };
}

// Acts on the SM that is running at on=.
Step OnRunningSm(Arguments& arguments, void (*action)(Run&, fabric::PortRef, sm::SubnetManager&)) {
  return [on = arguments.Required("on").EndPlace(), action](Run& run) {
    for (const auto& [port, sm] : run.sms().all()) {
      if (!on.Includes(port) || sm->state() == sm::State::kStopped) continue;
      action(run, port, *sm);
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError("no SM is running there");
  };
}

Step ReadSmStop(Arguments& arguments) {
  return OnRunningSm(arguments, [](Run& run, fabric::PortRef port, sm::SubnetManager& sm) {
    sm.Stop();
    run.world().Resume(port.node);
  });
}

Step ReadSmKill(Arguments& arguments) {
  return OnRunningSm(
      arguments, [](Run& run, fabric::PortRef port, sm::SubnetManager&) { run.sms().Kill(port); });
}

Step ReadSmSweep(Arguments& arguments) {
  return OnRunningSm(arguments,
                     [](Run&, fabric::PortRef, sm::SubnetManager& sm) { sm.SweepNow(); });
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
