#include "sm/config/unsupported_options.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "sm/config/conf_values.h"

namespace weft::sm {
namespace {

constexpr UnsupportedOption kUnsupportedOptions[] = {
    {"sm_inactive", "FALSE", Bearing::kAuthority, "it would take part in the election"},
    {"ignore_other_sm", "FALSE", Bearing::kAuthority, "it would yield to another SM"},
    // These four are NVIDIA's additions.
    {"m_key_per_port", "FALSE", Bearing::kAuthority, "it would give every port the same M_Key"},
    {"sa_enhanced_trust_model", "FALSE", Bearing::kAuthority,
     "its SA would answer requests that are meant to be refused"},
    {"allowed_sm_guids", "(null)", Bearing::kAuthority, "it would yield to an SM on any port"},
    {"topo_config_enabled", "FALSE", Bearing::kAuthority, "it would bring up any cable"},

    // Weft's routing always does what these turn on.
    {"connect_roots", "FALSE", Bearing::kNone},
    {"use_ucast_cache", "FALSE", Bearing::kNone},
    {"avoid_throttled_links", "FALSE", Bearing::kNone},
    // These concern only the workings of OpenSM's process.
    {"single_thread", "FALSE", Bearing::kNone},
    {"force_log_flush", "FALSE", Bearing::kNone},
    {"fsync_high_avail_files", "TRUE", Bearing::kNone},
    {"exit_on_fatal", "TRUE", Bearing::kNone},
    {"dump_files_dir", "/var/log/", Bearing::kNone},

    {"daemon", "FALSE"},
    {"console", "off"},
    {"console_port", "10000"},
    {"log_max_size", "0"},
    {"log_prefix"},
    {"per_module_logging_file", "/per-module-logging.conf"},
    {"event_plugin_name"},
    {"event_plugin_options"},
    {"max_wire_smps2", "4"},
    {"max_smps_timeout", "600000"},
    {"max_msg_fifo_timeout", "10000"},

    {"fdr10", "1"},
    {"suppress_sl2vl_mad_status_errors", "FALSE"},
    {"sm_assigned_guid", "0"},
    {"sa_db_file"},
    {"sa_db_dump", "FALSE"},

    {"port_profile_switch_nodes", "FALSE"},
    {"port_prof_ignore_file"},
    {"hop_weights_file"},
    {"dimn_ports_file"},
    {"port_search_ordering_file"},
    {"lid_matrix_dump_file"},
    {"io_guid_file"},
    {"ids_guid_file"},
    {"guid_routing_order_file"},
    {"guid_routing_order_no_scatter", "FALSE"},
    {"quasi_ftree_indexing", "FALSE"},
    {"max_reverse_hops", "0"},
    {"port_shifting", "FALSE"},
    {"scatter_ports", "0"},
    {"do_mesh_analysis", "FALSE"},
    {"lash_start_vl", "0"},
    {"nue_max_num_vls", "1"},
    {"nue_include_switches", "FALSE"},
    {"torus_config", "/torus-2QoS.conf"},

    {"perfmgr", "FALSE"},
    {"perfmgr_redir", "TRUE"},
    {"perfmgr_sweep_time_s", "180"},
    {"perfmgr_max_outstanding_queries", "500"},
    {"perfmgr_ignore_cas", "FALSE"},
    {"perfmgr_rm_nodes", "TRUE"},
    {"perfmgr_log_errors", "TRUE"},
    {"perfmgr_query_cpi", "TRUE"},
    {"perfmgr_xmit_wait_log", "FALSE"},
    {"perfmgr_xmit_wait_threshold", "65535"},
    {"event_db_dump_file"},

    {"congestion_control", "FALSE"},
    {"cc_key", "0"},
    {"cc_max_outstanding_mads", "500"},
    {"cc_sw_cong_setting_control_map", "0"},
    {"cc_sw_cong_setting_victim_mask", "0"},
    {"cc_sw_cong_setting_credit_mask", "0"},
    {"cc_sw_cong_setting_threshold", "0"},
    {"cc_sw_cong_setting_packet_size", "0"},
    {"cc_sw_cong_setting_credit_starvation_threshold", "0"},
    {"cc_sw_cong_setting_credit_starvation_return_delay", "0:0"},
    {"cc_sw_cong_setting_marking_rate", "0"},
    {"cc_ca_cong_setting_port_control", "0"},
    {"cc_ca_cong_setting_control_map", "0"},
    {"cc_ca_cong_setting_ccti_timer", "0 0"},
    {"cc_ca_cong_setting_ccti_increase", "0 0"},
    {"cc_ca_cong_setting_trigger_threshold", "0 0"},
    {"cc_ca_cong_setting_ccti_min", "0 0"},
    {"cc_cct"},
};

std::vector<absl::string_view> WordsOfValue(absl::string_view value) {
  return absl::StrSplit(value, absl::ByAnyChar(" \t:"), absl::SkipEmpty());
}

bool MeanTheSame(absl::string_view a, absl::string_view b) {
  return absl::EqualsIgnoreCase(a, b) ||
         (ParseConfNumber(a) && ParseConfNumber(a) == ParseConfNumber(b));
}

}  // namespace

bool UnsupportedOption::Permits(absl::string_view value) const {
  if (bearing == Bearing::kNone || absl::EqualsIgnoreCase(value, kUnsetValue)) return true;
  // The folder of a default file depends on who built OpenSM.
  if (absl::StartsWith(usual, "/")) return absl::EndsWith(value, usual);
  return std::ranges::equal(WordsOfValue(value), WordsOfValue(usual), MeanTheSame);
}

absl::Span<const UnsupportedOption> UnsupportedOptions() { return kUnsupportedOptions; }

const UnsupportedOption* FindUnsupportedOption(absl::string_view name) {
  const auto* found = std::ranges::find(kUnsupportedOptions, name, &UnsupportedOption::name);
  return found == std::end(kUnsupportedOptions) ? nullptr : found;
}

}  // namespace weft::sm
