#include "cli/flags.h"

#include "absl/strings/match.h"
#include "cli/sm/sm_command.h"
#include "sm/config/options.h"

namespace weft::cli {
namespace {

// One of OpenSM's flags, which sets an option of opensm.conf.
struct OpenSmFlag {
  const char* names;
  const char* option;
  const char* type_or_value;  // The type of its argument, or the value that it stands for.
  const char* help;           // Empty if it is accepted only so that old command lines work.
};

// OpenSM reads these arguments as hexadecimal, with or without 0x.
constexpr absl::string_view kHexArgument = "HEX";

constexpr OpenSmFlag kFlagsWithArgument[] = {
    {"-g,--guid", "guid", "HEX", "The GUID of the port to run on"},
    {"-P,--partitions,--Pconfig", "partition_config_file", "FILE", "A partitions.conf"},
    {"-Z,--part_enforce", "part_enforce", "WORD", "Where switches check keys: both, in, out, off"},
    {"-Y,--qos_policy_file", "qos_policy_file", "FILE", "A QoS policy; needs --qos"},
    {"-R,--routing_engine", "routing_engine", "LIST", "As --routing, but skips unknown engines"},
    {"-a,--root-guids,--root_guid_file", "root_guid_file", "FILE", "The root switches' GUIDs"},
    {"-u,--cn-guids,--cn_guid_file", "cn_guid_file", "FILE", "The compute nodes' port GUIDs"},
    {"-U,--lfts-file,--lfts_file", "lfts_file", "FILE", "The tables for --routing file"},
    {"--node-name-map", "node_name_map_name", "FILE", "What the log calls nodes"},
    {"--subnet_prefix", "subnet_prefix", "HEX", "The upper half of every GID"},
    {"-k,--smkey", "sm_key", "HEX", "The SM_Key"},
    {"--sm_sl", "sm_sl", "N", "The SL on which ports reach the SM"},
    {"-s,--sweep", "sweep_interval", "SECONDS", "Between sweeps; 0 for none"},
    {"-t,--timeout", "transaction_timeout", "MS", "Of each SMP"},
    {"--retries", "transaction_retries", "N", "Of each SMP"},
    {"-n,--maxsmps", "max_wire_smps", "N", "The most SMPs on the wire"},
    {"-f,--log_file", "log_file", "FILE", "Log there, and not on standard error"},
    {"-D", "log_flags", "N", ""},
    {"-L,--log_limit", "log_max_size", "N", ""},
    {"--log_prefix", "log_prefix", "TEXT", ""},
    {"--dump_files_dir", "dump_files_dir", "DIR", ""},
    {"-q,--console", "console", "WORD", ""},
    {"-G,--io_guid_file", "io_guid_file", "FILE", ""},
    {"-X,--guid_routing_order_file", "guid_routing_order_file", "FILE", ""},
    {"--prefix_routes_file", "prefix_routes_file", "FILE", ""},
    {"-M,--lid_matrix_file", "lid_matrix_dump_file", "FILE", ""},
    {"-S,--sadb_file", "sa_db_file", "FILE", ""},
    {"-m,--ids_guid_file", "ids_guid_file", "FILE", ""},
    {"-i,--ignore_guids", "port_prof_ignore_file", "FILE", ""},
    {"-w,--hop_weights_file", "hop_weights_file", "FILE", ""},
    {"-O,--dimn_ports_file,--port_search_ordering_file", "port_search_ordering_file", "FILE", ""},
    {"--torus_config", "torus_config", "FILE", ""},
    {"-H,--max_reverse_hops", "max_reverse_hops", "N", ""},
    {"--scatter-ports", "scatter_ports", "N", ""},
    {"--lash_start_vl", "lash_start_vl", "N", ""},
    {"--nue_max_num_vls", "nue_max_num_vls", "N", ""},
    {"-C,--console-port", "console_port", "N", ""},
    {"--perfmgr_sweep_time_s", "perfmgr_sweep_time_s", "N", ""},
    {"--cc_key", "cc_key", "N", ""},
};

constexpr OpenSmFlag kFlagsWithoutArgument[] = {
    {"-Q,--qos", "qos", "TRUE", "Write QoS tables, and read the QoS policy"},
    {"-W,--allow_both_pkeys", "allow_both_pkeys", "TRUE", "Let a port be full and limited member"},
    {"-r,--reassign_lids", "reassign_lids", "TRUE", "Disregard the LIDs that ports have"},
    {"-x,--honor_guid2lid", "honor_guid2lid_file", "TRUE", "Prefer stored LIDs on a takeover too"},
    {"-e,--erase_log_file", "accum_log_file", "FALSE", "Empty the log file first"},
    {"-v,--verbose", "log_flags", "0x07", "Log more"},
    {"-V", "log_flags", "0xff", ""},
    {"-N,--no_part_enforce", "no_partition_enforcement", "TRUE", ""},
    {"--consolidate_ipv6_snm_req", "consolidate_ipv6_snm_req", "TRUE", ""},
    {"-z,--connect_roots", "connect_roots", "TRUE", ""},
    {"-A,--ucast_cache", "use_ucast_cache", "TRUE", ""},
    {"-y,--stay_on_fatal", "exit_on_fatal", "FALSE", ""},
    {"-I,--inactive", "sm_inactive", "TRUE", ""},
    {"--port-shifting", "port_shifting", "TRUE", ""},
    {"--guid_routing_order_no_scatter", "guid_routing_order_no_scatter", "TRUE", ""},
    {"--do_mesh_analysis", "do_mesh_analysis", "TRUE", ""},
    {"--perfmgr", "perfmgr", "TRUE", ""},
    {"--congestion_control", "congestion_control", "TRUE", ""},
};

// What OpenSM's -d0 to -d3 turn on.
constexpr const char* kDebugOptions[] = {"ignore_other_sm", "single_thread", "force_log_flush",
                                         "disable_multicast"};

std::string LastNameOf(absl::string_view names) {
  return std::string(names.substr(names.rfind(',') + 1));
}

void AddOpenSmFlags(CLI::App& app, SmFlags& flags) {
  const auto group_of = [](const OpenSmFlag& flag) {
    return *flag.help == '\0' ? "" : "Options of opensm.conf";
  };
  for (const OpenSmFlag& flag : kFlagsWithArgument) {
    const auto add = [&flags, flag](const std::string& text) {
      const bool lacks_0x =
          flag.type_or_value == kHexArgument && !absl::StartsWithIgnoreCase(text, "0x");
      flags.options.push_back({LastNameOf(flag.names), flag.option, (lacks_0x ? "0x" : "") + text});
    };
    app.add_option_function<std::string>(flag.names, add, flag.help)
        ->type_name(flag.type_or_value)
        ->group(group_of(flag));
  }
  for (const OpenSmFlag& flag : kFlagsWithoutArgument) {
    const auto add = [&flags, flag] {
      flags.options.push_back({LastNameOf(flag.names), flag.option, flag.type_or_value});
    };
    app.add_flag_callback(flag.names, add, flag.help)->group(group_of(flag));
  }
  const auto add_debug = [&flags](const std::vector<int>& levels) {
    for (const int level : levels) flags.options.push_back({"-d", kDebugOptions[level], "TRUE"});
  };
  app.add_option_function<std::vector<int>>("-d,--debug", add_debug)
      ->check(CLI::Range(0, static_cast<int>(std::size(kDebugOptions)) - 1))
      ->group("");
}

}  // namespace

void AddSm(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "sm", "Run the Subnet Manager",
                 "weft sm --fabric fattree:radix=8 --once --dump tables", SmCommand, status);
  app.add_option("--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->type_name("FABRIC");
  app.add_option("--on", flags.on, "Where it runs (default: the first cabled host)")
      ->type_name("NODE");
  AddHardware(app, flags.hardware);
  app.add_option("-F,--config", flags.config, "An opensm.conf; other flags override it")
      ->type_name("FILE");
  app.add_option("--routing", flags.routing, "The routing engine")
      ->type_name("ENGINE")
      ->default_str(sm::Options().routing);
  AddNumberBetween<uint8_t>(app, "-p,--priority", 0, 15, flags.priority,
                            "0 to 15; the highest is master");
  AddNumberBetween<uint8_t>(app, "-l,--lmc", 0, 7, flags.lmc, "Give each host port 2^N LIDs");
  app.add_flag("--reconfigure", flags.reconfigure,
               "Replace partitions, a prefix or an LMC that no option names");
  app.add_flag("--dry-run", flags.dry_run, "List what would change, send no Set, and stop");
  app.add_flag("-o,--once", flags.once, "Stop when the subnet is up");
  app.add_flag("-B,--daemon", flags.detach, "Go on in the background");
  app.add_option("-J,--pidfile", flags.pid_file, "Write the process ID there")->type_name("FILE");
  app.add_option("--dump", flags.dump, "Write fabric.topo and lfts.dump there")->type_name("DIR");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  AddJson(app, flags.json);
  AddOpenSmFlags(app, flags);
}

}  // namespace weft::cli
