#include "sm/config/opensm_conf.h"

#include <algorithm>
#include <filesystem>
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
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"
#include "sm/config/partitions_conf.h"
#include "sm/routing/engine.h"

namespace weft::sm {
namespace {

// Takes one option's value. An error completes "OPTION ...".
using Setter = std::function<absl::Status(absl::string_view)>;

constexpr absl::string_view kUnset = "(null)";
constexpr uint64_t kLargestWindow = 1024;
// `opensm --create-config` names it whether or not it exists.
constexpr absl::string_view kUsualPartitionsFile = "/partitions.conf";

absl::Status Refusal(absl::string_view wanted, absl::string_view value) {
  return absl::InvalidArgumentError(
      absl::StrCat("takes ", wanted, ", not '", Printable(value), "'"));
}

Setter InRange(uint64_t least, uint64_t most, const std::function<void(uint64_t)>& store) {
  return [=](absl::string_view value) {
    const std::optional<uint64_t> number = ParseConfNumber(value);
    if (!number || *number < least || *number > most) {
      return Refusal(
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
    if (!is_true && !absl::EqualsIgnoreCase(value, "FALSE")) return Refusal("TRUE or FALSE", value);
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

std::vector<absl::string_view> ListOf(absl::string_view value) {
  return absl::StrSplit(value, absl::ByAnyChar(", \t"), absl::SkipEmpty());
}

Setter SlToVl(std::vector<uint8_t>& target) {
  return [&target](absl::string_view value) {
    target.clear();
    for (const absl::string_view entry : ListOf(value)) {
      const uint64_t vl = ParseConfNumber(entry).value_or(UINT64_MAX);
      if (vl > 15 || target.size() == 16) return Refusal("up to 16 VLs from 0 to 15", value);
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
        return Refusal("up to 64 of VL:WEIGHT, each at most 14:255", value);
      }
      target.push_back({static_cast<uint8_t>(vl), static_cast<uint8_t>(weight)});
    }
    return absl::OkStatus();
  };
}

class ConfReader {
 public:
  ConfReader(const TextFile& file, Options options) : file_(file), options_(std::move(options)) {
    AddSweepOptions();
    AddPortOptions();
    AddFileOptions();
    QosOptions& qos = options_.qos;
    AddQosOptions("qos_", qos.all);
    AddQosOptions("qos_ca_", qos.adapters);
    AddQosOptions("qos_rtr_", qos.routers);
    AddQosOptions("qos_sw0_", qos.switch_port0);
    AddQosOptions("qos_swe_", qos.switch_ports);
  }

  absl::Status Read(Options& options, std::vector<std::string>& warnings) {
    for (const TextLine& line : file_) {
      const absl::Status status = ReadLine(PlainText(line.text));
      if (!status.ok()) return file_.Error(line.number, status.message());
    }
    if (no_enforcement_) options_.enforce_inbound = options_.enforce_outbound = false;
    if (!lacking_.empty()) {
      warnings.push_back(absl::StrCat(
          Printable(file_.name()),
          ": Weft does not have these options, and ignores them: ", absl::StrJoin(lacking_, ", ")));
    }
    warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
    options = std::move(options_);
    return absl::OkStatus();
  }

 private:
  absl::Status ReadLine(absl::string_view line) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty()) return absl::OkStatus();
    const std::string name = absl::AsciiStrToLower(line.substr(0, line.find_first_of(" \t=")));
    absl::string_view value = absl::StripLeadingAsciiWhitespace(line.substr(name.size()));
    if (absl::ConsumePrefix(&value, "=")) value = absl::StripLeadingAsciiWhitespace(value);
    if (value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0]) {
      value = value.substr(1, value.size() - 2);
    }
    if (name.empty() ||
        !std::ranges::all_of(name, [](char c) { return c == '_' || absl::ascii_isalnum(c); })) {
      return absl::InvalidArgumentError(absl::StrCat(
          "expected an option and its value, as in 'lmc 2', not '", Printable(line), "'"));
    }
    if (absl::EqualsIgnoreCase(value, kUnset)) return absl::OkStatus();
    const auto setter = setters_.find(name);
    if (setter == setters_.end()) {
      NoteLacking(name);
      return absl::OkStatus();
    }
    const absl::Status status =
        value.empty() ? absl::InvalidArgumentError("needs a value") : setter->second(value);
    return status.ok() ? status
                       : absl::InvalidArgumentError(absl::StrCat(name, " ", status.message()));
  }

  void NoteLacking(const std::string& name) {
    if (std::ranges::count(lacking_, name) == 0) lacking_.push_back(name);
  }

  void AddSweepOptions() {
    Options& o = options_;
    setters_.insert({
        {"sm_priority", Integer(o.priority, 0, 15)},
        {"sm_key", Wide(o.sm_key)},
        {"sa_key", Wide(o.sa_key)},
        {"sminfo_polling_timeout", Milliseconds(o.poll_interval)},
        {"polling_retry_number", Integer(o.poll_limit, 1, 100)},
        // For these two, 0 is OpenSM's "no limit".
        {"sweep_interval", InRange(0, UINT32_MAX,
                                   [&o](uint64_t seconds) {
                                     o.sweep_interval = seconds == 0
                                                            ? std::chrono::hours(24 * 365)
                                                            : std::chrono::seconds(seconds);
                                   })},
        {"max_wire_smps", InRange(0, UINT32_MAX,
                                  [&o](uint64_t count) {
                                    o.window = static_cast<int>(
                                        count == 0 ? kLargestWindow
                                                   : std::min<uint64_t>(count, kLargestWindow));
                                  })},
        {"transaction_timeout", Milliseconds(o.smp_retry.timeout)},
        {"transaction_retries", Integer(o.smp_retry.retries, 0, 100)},
        {"sweep_on_trap", Switch(o.sweep_on_trap)},
        {"force_heavy_sweep", Switch(o.force_heavy_sweep)},
        {"reassign_lids", Switch(o.reassign_lids)},
        {"babbling_port_policy", Switch(o.babbling_port_policy)},
        {"routing_engine", [this](absl::string_view value) { return ChooseEngines(value); }},
    });
  }

  void AddPortOptions() {
    Options& o = options_;
    setters_.insert({
        {"m_key", InRange(0, UINT64_MAX, [&o](uint64_t key) { o.m_key = MKey(key); })},
        {"m_key_protection_level", Integer(o.m_key_protect_bits, 0, 3)},
        {"m_key_lease_period", Integer(o.m_key_lease_seconds, 0, UINT16_MAX)},
        {"subnet_prefix", Wide(o.gid_prefix)},
        {"lmc", Integer(o.lmc, 0, 7)},
        {"sm_sl", Integer(o.sm_sl, 0, 15)},
        {"subnet_timeout", Integer(o.subnet_timeout, 0, 31)},
        {"packet_life_time", Integer(o.switch_life_time, 0, 31)},
        {"head_of_queue_lifetime", Integer(o.head_of_queue_life, 0, 31)},
        {"leaf_head_of_queue_lifetime", Integer(o.head_of_queue_life_at_host, 0, 31)},
        {"max_op_vls", Integer(o.max_operational_vls, 1, 5)},
        {"no_clients_rereg", Truth([&o](bool is_true) { o.client_reregister = !is_true; })},
        {"allow_both_pkeys", Switch(o.allow_both_p_keys)},
        {"no_partition_enforcement", Switch(no_enforcement_)},
        {"part_enforce", [this](absl::string_view value) { return ChooseEnforcement(value); }},
        {"qos", Switch(o.qos.enabled)},
    });
  }

  void AddFileOptions() {
    setters_["partition_config_file"] = [this](absl::string_view value) {
      return ReadPartitions(value);
    };
    setters_["lfts_file"] = [this](absl::string_view value) {
      options_.lfts_file = PathOf(value);
      return absl::OkStatus();
    };
    setters_["root_guid_file"] = [this](absl::string_view value) {
      return Store(ReadGuidList(PathOf(value)), options_.root_guids);
    };
  }

  void AddQosOptions(const std::string& prefix, QosProfile& profile) {
    setters_[prefix + "max_vls"] = OptionalByte(profile.max_vls, "0", 1, 15);
    setters_[prefix + "high_limit"] = OptionalByte(profile.high_limit, "-1", 0, UINT8_MAX);
    setters_[prefix + "sl2vl"] = SlToVl(profile.sl_to_vl);
    setters_[prefix + "vlarb_low"] = Weights(profile.low_priority);
    setters_[prefix + "vlarb_high"] = Weights(profile.high_priority);
  }

  std::string PathOf(absl::string_view value) const {
    return PathBeside(file_.name(), std::string(value));
  }

  template <typename T>
  static absl::Status Store(absl::StatusOr<T> read, T& target) {
    if (!read.ok())
      return absl::InvalidArgumentError(absl::StrCat("cannot be used: ", read.status().message()));
    target = *std::move(read);
    return absl::OkStatus();
  }

  absl::Status ReadPartitions(absl::string_view value) {
    const std::string path = PathOf(value);
    std::error_code ignored;
    if (absl::StartsWith(value, "/") && absl::EndsWith(value, kUsualPartitionsFile) &&
        !std::filesystem::exists(path, ignored)) {
      warnings_.push_back(absl::StrCat(Printable(path), " does not exist, and adds no partitions"));
      return absl::OkStatus();
    }
    return Store(ReadPartitionsConf(path, warnings_), options_.partitions);
  }

  // OpenSM has more engines than we do, and passes over one that it does not know.
  absl::Status ChooseEngines(absl::string_view value) {
    const std::vector<std::string> known = routing::EngineNames();
    std::vector<absl::string_view> chosen;
    for (const absl::string_view name : ListOf(value)) {
      const auto is_named = [&](const std::string& engine) {
        return engine == name || engine == absl::AsciiStrToLower(name);
      };
      if (absl::EqualsIgnoreCase(name, "no_fallback") ? !chosen.empty()
                                                      : std::ranges::any_of(known, is_named)) {
        chosen.push_back(name);
      } else {
        NoteLacking(absl::StrCat("routing_engine ", Printable(name)));
      }
    }
    if (!chosen.empty()) options_.routing = absl::StrJoin(chosen, ",");
    return absl::OkStatus();
  }

  absl::Status ChooseEnforcement(absl::string_view value) {
    const std::string word = absl::AsciiStrToLower(value);
    options_.enforce_inbound = word == "both" || word == "in";
    options_.enforce_outbound = word == "both" || word == "out";
    const bool is_known = options_.enforce_inbound || options_.enforce_outbound || word == "off";
    return is_known ? absl::OkStatus() : Refusal("both, in, out or off", value);
  }

  const TextFile& file_;
  Options options_;
  bool no_enforcement_ = false;
  std::map<std::string, Setter> setters_;
  std::vector<std::string> lacking_;
  std::vector<std::string> warnings_;
};

}  // namespace

absl::Status ParseOpenSmConf(const TextFile& file, Options& options,
                             std::vector<std::string>& warnings) {
  return ConfReader(file, options).Read(options, warnings);
}

absl::Status ReadOpenSmConf(const std::string& path, Options& options,
                            std::vector<std::string>& warnings) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return ParseOpenSmConf(file, options, warnings);
}

absl::StatusOr<std::vector<Guid>> ReadGuidList(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  std::vector<Guid> guids;
  for (const TextLine& line : file) {
    const std::string text = PlainText(line.text);
    const std::vector<absl::string_view> words = ListOf(text);
    if (words.empty()) continue;
    const std::optional<uint64_t> guid = ParseConfNumber(words.front());
    if (!guid) {
      return file.Error(line.number, absl::StrCat("'", Printable(words.front()),
                                                  "' is no GUID, such as 0x0002c90300000004"));
    }
    guids.emplace_back(*guid);
  }
  return guids;
}

}  // namespace weft::sm
