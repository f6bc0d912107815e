#include "sm/config/configuration.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/text.h"
#include "sm/config/unsupported_options.h"

namespace weft::sm {
namespace {

// A port whose lease runs out drops its protection, so the SM must come by before then.
void KeepLeaseAboveSweepInterval(Configuration& configuration) {
  using std::chrono::seconds;
  Options& options = configuration.options;
  const seconds lease(options.m_key_lease_seconds);
  if (options.m_key_protect_bits == 0 || lease == seconds(0) || options.sweep_interval < lease) {
    return;
  }
  const seconds longer = std::chrono::ceil<seconds>(options.sweep_interval) + seconds(1);
  if (longer.count() <= UINT16_MAX) {
    options.m_key_lease_seconds = static_cast<int>(longer.count());
    configuration.warnings.push_back(absl::StrFormat(
        "m_key_lease_period is raised to %d, so that it outlasts sweep_interval", longer.count()));
  } else {
    options.sweep_interval = std::max(lease - seconds(1), seconds(1));
    configuration.warnings.emplace_back("sweep_interval is lowered to fit m_key_lease_period");
  }
}

void ReportUnsupportedOptions(Configuration& configuration) {
  for (const auto& [name, setting] : configuration.unsupported) {
    const UnsupportedOption& option = *FindUnsupportedOption(name);
    if (option.Permits(setting.value)) continue;
    const std::string line = absl::StrCat(setting.origin.place, ": Weft cannot honour '", name, " ",
                                          Printable(setting.value), "'");
    if (option.bearing == Bearing::kAuthority) {
      configuration.refusals.push_back(absl::StrCat(line, ": ", option.consequence));
    } else {
      configuration.warnings.push_back(absl::StrCat(line, ", and ignores it"));
    }
  }
  configuration.unsupported.clear();
}

}  // namespace

void SettleOptions(Configuration& configuration) {
  Options& options = configuration.options;
  if (configuration.no_partition_enforcement) {
    options.enforce_inbound = options.enforce_outbound = false;
  }
  if (configuration.only_original_rates) {
    constexpr int kCodeOf300Gbps = 18;
    options.sa.max_rate = std::min(options.sa.max_rate.value_or(kCodeOf300Gbps), kCodeOf300Gbps);
  }
  options.long_smp_timeout = std::max(options.long_smp_timeout, options.smp_retry.timeout);
  KeepLeaseAboveSweepInterval(configuration);
  ReportUnsupportedOptions(configuration);
}

absl::Status CheckNoFileIsLost(const Configuration& running, const Configuration& next) {
  if (!running.opensm_conf.empty() && next.opensm_conf.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        Printable(running.opensm_conf),
        " is now missing or empty, which would reset every key and option; if that is meant, "
        "restart the SM"));
  }
  if (running.options.partitions_are_given && !next.options.partitions_are_given) {
    return absl::FailedPreconditionError(
        "the partitions file is now missing or empty, which would let every port reach every "
        "other; if that is meant, write the rule 'Default=0x7fff, ipoib : ALL=full ;'");
  }
  return absl::OkStatus();
}

void KeepRunningAddresses(const Options& running, Configuration& next) {
  Options& options = next.options;
  if (options.reconfigure) return;
  const auto keep = [&](absl::string_view name, auto& value, const auto& running_value) {
    if (value == running_value) return;
    value = running_value;
    next.warnings.push_back(absl::StrCat(
        name,
        " stays as it is, since a change readdresses every port; restart with --reconfigure"));
  };
  keep("subnet_prefix", options.gid_prefix, running.gid_prefix);
  keep("lmc", options.lmc, running.lmc);
  keep("lmc_esp0", options.lmc_on_enhanced_port0, running.lmc_on_enhanced_port0);
}

}  // namespace weft::sm
