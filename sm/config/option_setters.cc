#include "sm/config/option_setters.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mad/support/paths.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"
#include "sm/config/unsupported_options.h"
#include "sm/routing/engine_list.h"

namespace weft::sm {
namespace {

// Takes one option's value. An error completes "OPTION ...".
using Setter = std::function<absl::Status(absl::string_view)>;

constexpr uint64_t kLargestWindow = 1024;

absl::Status BadValue(absl::string_view wanted, absl::string_view value) {
  return absl::InvalidArgumentError(
      absl::StrCat("takes ", wanted, ", not '", Printable(value), "'"));
}

Setter InRange(uint64_t least, uint64_t most, const std::function<void(uint64_t)>& store) {
  return [=](absl::string_view value) {
    const std::optional<uint64_t> number = ParseConfNumber(value);
    if (!number || *number < least || *number > most) {
      return BadValue(
          most == UINT64_MAX ? "a 64-bit number" : absl::StrFormat("%d to %d", least, most), value);
    }
    store(*number);
    return absl::OkStatus();
  };
}

Setter Integer(int& target, int least, int most) {
  return InRange(least, most, [&target](uint64_t number) { target = static_cast<int>(number); });
}

Setter Wide(uint64_t& target) {
  return InRange(0, UINT64_MAX, [&target](uint64_t number) { target = number; });
}

Setter Milliseconds(Duration& target) {
  return InRange(1, UINT32_MAX,
                 [&target](uint64_t count) { target = std::chrono::milliseconds(count); });
}

Setter Truth(std::function<void(bool)> store) {
  return [store = std::move(store)](absl::string_view value) {
    const bool is_true = absl::EqualsIgnoreCase(value, "TRUE");
    if (!is_true && !absl::EqualsIgnoreCase(value, "FALSE"))
      return BadValue("TRUE or FALSE", value);
    store(is_true);
    return absl::OkStatus();
  };
}

Setter Switch(bool& target) {
  return Truth([&target](bool is_true) { target = is_true; });
}

// `unset` is how OpenSM says "the default".
Setter OptionalByte(std::optional<uint8_t>& target, absl::string_view unset, int least, int most) {
  const Setter set = InRange(least, most, [&target](uint64_t number) { target = number; });
  return [=](absl::string_view value) { return value == unset ? absl::OkStatus() : set(value); };
}

Setter SlToVl(std::vector<uint8_t>& target) {
  return [&target](absl::string_view value) {
    target.clear();
    for (const absl::string_view entry : ListOf(value)) {
      const uint64_t vl = ParseConfNumber(entry).value_or(UINT64_MAX);
      if (vl > 15 || target.size() == 16) return BadValue("up to 16 VLs from 0 to 15", value);
      target.push_back(vl);
    }
    return absl::OkStatus();
  };
}

Setter Weights(std::vector<QosProfile::Weight>& target) {
  return [&target](absl::string_view value) {
    target.clear();
    for (const absl::string_view entry : ListOf(value)) {
      const std::pair<absl::string_view, absl::string_view> halves =
          absl::StrSplit(entry, absl::MaxSplits(':', 1));
      const uint64_t vl = ParseConfNumber(halves.first).value_or(UINT64_MAX);
      const uint64_t weight = ParseConfNumber(halves.second).value_or(UINT64_MAX);
      if (vl > 14 || weight > UINT8_MAX || target.size() == 64) {
        return BadValue("up to 64 of VL:WEIGHT, each at most 14:255", value);
      }
      target.push_back({static_cast<uint8_t>(vl), static_cast<uint8_t>(weight)});
    }
    return absl::OkStatus();
  };
}

// For a code of PortInfo that runs from 0 to `most`, with `all` and perhaps `none` beyond.
Setter LinkCode(int& target, int most, int all, int none = 0) {
  return [=, &target](absl::string_view value) {
    const auto code =
        static_cast<int>(std::min<uint64_t>(ParseConfNumber(value).value_or(256), 256));
    if (code > most && code != all && code != none) {
      return BadValue(absl::StrFormat("0 to %d, or %d for all", most, all), value);
    }
    target = code;
    return absl::OkStatus();
  };
}

// OpenSM enforces partitions unless it is told otherwise in exactly its own spelling. To accept
// another would drop the enforcement that the same file has there.
Setter ExactlyOneOf(const std::vector<std::string>& words,
                    const std::function<void(absl::string_view)>& store) {
  return [=](absl::string_view value) {
    if (std::ranges::count(words, value) == 0) return BadValue(absl::StrJoin(words, " or "), value);
    store(value);
    return absl::OkStatus();
  };
}

}  // namespace

class OptionSetters::Table {
 public:
  explicit Table(Configuration& configuration) : configuration_(configuration) {
    AddElectionOptions();
    AddSweepOptions();
    AddAddressOptions();
    AddLinkOptions();
    AddSaOptions();
    AddFileOptions();
    AddProcessOptions();
    QosOptions& qos = configuration.options.qos;
    AddQosOptions("qos_", qos.all);
    AddQosOptions("qos_ca_", qos.adapters);
    AddQosOptions("qos_rtr_", qos.routers);
    AddQosOptions("qos_sw0_", qos.switch_port0);
    AddQosOptions("qos_swe_", qos.switch_ports);
  }

  const std::map<std::string, Setter>& setters() const { return setters_; }
  // For the setters that run next.
  void set_origin(const Origin& origin) { origin_ = origin; }

 private:
  void AddElectionOptions() {
    Options& o = configuration_.options;
    setters_.insert({
        {"sm_priority", Integer(o.priority, 0, 15)},
        {"sm_key", Wide(o.sm_key)},
        {"sminfo_polling_timeout", Milliseconds(o.poll_interval)},
        {"polling_retry_number", Integer(o.poll_limit, 1, 100)},
        {"m_key", InRange(0, UINT64_MAX, [&o](uint64_t key) { o.m_key = MKey(key); })},
        {"m_key_protection_level", Integer(o.m_key_protect_bits, 0, 3)},
        {"m_key_lease_period", Integer(o.m_key_lease_seconds, 0, UINT16_MAX)},
        {"m_key_lookup", Switch(o.m_key_lookup)},
    });
  }

  void AddSweepOptions() {
    Options& o = configuration_.options;
    // For these two, 0 is OpenSM's "no limit".
    const auto set_interval = [&o](uint64_t seconds) {
      o.sweep_interval =
          seconds == 0 ? std::chrono::hours(24 * 365) : std::chrono::seconds(seconds);
    };
    const auto set_window = [&o](uint64_t count) {
      o.window = static_cast<int>(count == 0 ? kLargestWindow : std::min(count, kLargestWindow));
    };
    setters_.insert({
        {"sweep_interval", InRange(0, UINT32_MAX, set_interval)},
        {"max_wire_smps", InRange(0, UINT32_MAX, set_window)},
        {"transaction_timeout", Milliseconds(o.smp_retry.timeout)},
        {"transaction_retries", Integer(o.smp_retry.retries, 0, 100)},
        {"long_transaction_timeout", Milliseconds(o.long_smp_timeout)},
        {"sweep_on_trap", Switch(o.sweep_on_trap)},
        {"force_heavy_sweep", Switch(o.force_heavy_sweep)},
        {"babbling_port_policy", Switch(o.babbling_port_policy)},
        {"routing_engine", [this](absl::string_view value) { return ChooseEngines(value); }},
        {"disable_multicast", Truth([&o](bool is_true) { o.multicast = !is_true; })},
        {"use_mfttop", Switch(o.use_multicast_top)},
    });
  }

  void AddAddressOptions() {
    Options& o = configuration_.options;
    const auto set_enforcement = [&o](absl::string_view word) {
      o.enforce_inbound = word == "both" || word == "in";
      o.enforce_outbound = word == "both" || word == "out";
    };
    const auto set_no_enforcement = [this](absl::string_view word) {
      configuration_.no_partition_enforcement = word == "TRUE";
    };
    setters_.insert({
        {"subnet_prefix", Wide(o.gid_prefix)},
        {"lmc", Integer(o.lmc, 0, 7)},
        {"lmc_esp0", Switch(o.lmc_on_enhanced_port0)},
        {"reassign_lids", Switch(o.reassign_lids)},
        {"honor_guid2lid_file", Switch(o.honor_stored_lids)},
        {"sm_sl", Integer(o.sm_sl, 0, 15)},
        {"no_clients_rereg", Truth([&o](bool is_true) { o.client_reregister = !is_true; })},
        {"allow_both_pkeys", Switch(o.allow_both_p_keys)},
        {"keep_pkey_indexes", Switch(o.keep_p_key_indexes)},
        {"part_enforce", ExactlyOneOf({"both", "in", "out", "off"}, set_enforcement)},
        {"no_partition_enforcement", ExactlyOneOf({"TRUE", "FALSE"}, set_no_enforcement)},
    });
  }

  void AddLinkOptions() {
    Options& o = configuration_.options;
    setters_.insert({
        {"subnet_timeout", Integer(o.subnet_timeout, 0, 31)},
        {"packet_life_time", Integer(o.switch_life_time, 0, 31)},
        {"head_of_queue_lifetime", Integer(o.head_of_queue_life, 0, 31)},
        {"leaf_head_of_queue_lifetime", Integer(o.head_of_queue_life_at_host, 0, 31)},
        {"vl_stall_count", Integer(o.vl_stall_count, 0, 7)},
        {"leaf_vl_stall_count", Integer(o.vl_stall_count_at_host, 0, 7)},
        {"local_phy_errors_threshold", Integer(o.local_phy_errors_threshold, 0, 15)},
        {"overrun_errors_threshold", Integer(o.overrun_errors_threshold, 0, 15)},
        {"force_link_speed", LinkCode(o.links.speeds, 7, 15)},
        {"force_link_speed_ext", LinkCode(o.links.extended_speeds, 15, 31, 30)},
        {"force_link_width", LinkCode(o.links.widths, 31, 255)},
        {"max_op_vls", Integer(o.max_operational_vls, 1, 5)},
        {"qos", Switch(o.qos.enabled)},
        {"use_optimized_slvl", Switch(o.qos.use_optimized_sl_to_vl)},
    });
  }

  void AddSaOptions() {
    constexpr uint64_t kAnyRate = 63;
    SaOptions& sa = configuration_.options.sa;
    const auto set_rate = [&sa](uint64_t code) {
      sa.max_rate = code == kAnyRate ? std::nullopt : std::optional(static_cast<int>(code));
    };
    setters_.insert({
        {"sa_key", Wide(configuration_.options.sa_key)},
        {"max_rate_enum", InRange(2, kAnyRate, set_rate)},
        {"use_original_extended_sa_rates_only", Switch(configuration_.only_original_rates)},
        {"mcgroup_join_validation", Switch(sa.validate_joins)},
        {"ipoib_mcgroup_creation_validation", Switch(sa.validate_ipoib_groups)},
        {"consolidate_ipv6_snm_req", Switch(sa.consolidate_ipv6_solicited_nodes)},
        {"drop_event_subscriptions", Switch(sa.drop_event_subscriptions)},
        {"enable_quirks", Switch(sa.enable_quirks)},
    });
  }

  void AddFileOptions() {
    NamedFiles& files = configuration_.files;
    setters_.insert({
        {"partition_config_file", File(files.partitions)},
        {"qos_policy_file", File(files.qos_policy)},
        {"root_guid_file", File(files.root_guids)},
        {"cn_guid_file", File(files.compute_node_guids)},
        {"lfts_file", File(files.lfts)},
        {"node_name_map_name", File(files.node_names)},
        {"prefix_routes_file", File(files.prefix_routes)},
    });
  }

  void AddProcessOptions() {
    constexpr uint64_t kVerboseAndAbove = 0x7c;
    ProcessOptions& process = configuration_.process;
    // NVIDIA's OpenSM takes a list of ports, of which the first is the main one.
    const auto set_guid = [this, &process](absl::string_view value) {
      const absl::string_view first = absl::StripAsciiWhitespace(value.substr(0, value.find(',')));
      if (first.size() < value.size()) {
        configuration_.warnings.push_back(
            absl::StrCat(origin_.place, ": Weft runs on one port, and takes the first guid"));
      }
      return InRange(0, UINT64_MAX, [&](uint64_t guid) { process.port_guid = Guid(guid); })(first);
    };
    const auto set_flags = [&process](uint64_t flags) {
      process.is_verbose = (flags & kVerboseAndAbove) != 0;
    };
    const auto set_log = [this, &process](absl::string_view value) {
      // Every generated opensm.conf names this one, so there it is nobody's choice.
      const bool is_usual = value == kOpenSmLog && !origin_.file.empty();
      process.log_file = is_usual ? "" : value == "stdout" ? "/dev/stdout" : PathOf(value);
      return absl::OkStatus();
    };
    setters_.insert({
        {"guid", set_guid},
        {"log_flags", InRange(0, UINT8_MAX, set_flags)},
        {"log_file", set_log},
        {"accum_log_file", Switch(process.appends_to_log)},
    });
  }

  void AddQosOptions(const std::string& prefix, QosProfile& profile) {
    setters_[prefix + "max_vls"] = OptionalByte(profile.max_vls, "0", 1, 15);
    setters_[prefix + "high_limit"] = OptionalByte(profile.high_limit, "-1", 0, UINT8_MAX);
    setters_[prefix + "sl2vl"] = SlToVl(profile.sl_to_vl);
    setters_[prefix + "vlarb_low"] = Weights(profile.low_priority);
    setters_[prefix + "vlarb_high"] = Weights(profile.high_priority);
  }

  std::string PathOf(absl::string_view value) const {
    return origin_.file.empty() ? std::string(value) : PathBeside(origin_.file, std::string(value));
  }

  Setter File(NamedFile& target) {
    return [this, &target](absl::string_view value) {
      target = {PathOf(value), origin_, absl::StartsWith(value, "/")};
      return absl::OkStatus();
    };
  }

  // OpenSM has more engines than we do, and passes over one that it does not know.
  absl::Status ChooseEngines(absl::string_view value) {
    Options& options = configuration_.options;
    const std::vector<std::string> built_in = routing::BuiltInEngineNames();
    std::vector<absl::string_view> chosen;
    bool has_engine = false;
    for (const absl::string_view name : ListOf(value)) {
      const bool is_engine = std::ranges::count(built_in, absl::AsciiStrToLower(name)) > 0 ||
                             options.added_engines.contains(name);
      has_engine |= is_engine;
      if (is_engine || absl::EqualsIgnoreCase(name, "no_fallback")) {
        chosen.push_back(name);
      } else {
        configuration_.warnings.push_back(
            absl::StrCat(origin_.place, ": Weft has no routing_engine '", Printable(name),
                         "', and passes over it", DidYouMean(name, built_in)));
      }
    }
    if (has_engine) options.routing = absl::StrJoin(chosen, ",");
    return absl::OkStatus();
  }

  Configuration& configuration_;
  Origin origin_;
  std::map<std::string, Setter> setters_;
};

OptionSetters::OptionSetters(Configuration& configuration)
    : configuration_(configuration), table_(std::make_unique<Table>(configuration)) {}

OptionSetters::~OptionSetters() = default;

std::vector<std::string> OptionSetters::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, setter] : table_->setters()) names.push_back(name);
  for (const UnsupportedOption& option : UnsupportedOptions()) names.emplace_back(option.name);
  return names;
}

absl::Status OptionSetters::Set(const std::string& name, absl::string_view value,
                                const Origin& origin) {
  const auto setter = table_->setters().find(name);
  if (setter == table_->setters().end()) {
    if (FindUnsupportedOption(name) == nullptr) return absl::NotFoundError(name);
    configuration_.unsupported[name] = {std::string(value.empty() ? kUnsetValue : value), origin};
    return absl::OkStatus();
  }
  if (absl::EqualsIgnoreCase(value, kUnsetValue)) return absl::OkStatus();
  table_->set_origin(origin);
  const absl::Status status =
      value.empty() ? absl::InvalidArgumentError("needs a value") : setter->second(value);
  if (!status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(origin.place, ": ", name, " ", status.message()));
  }
  if (absl::EqualsIgnoreCase(value, "TRUE") && value != "TRUE") {
    configuration_.warnings.push_back(absl::StrCat(
        origin.place, ": ", name, " is on, although OpenSM reads all but 'TRUE' as FALSE"));
  }
  return absl::OkStatus();
}

}  // namespace weft::sm
