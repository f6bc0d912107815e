#include "cli/flags.h"

#include "cli/cm/cm_command.h"

namespace weft::cli {
namespace {

void AddConversation(CLI::App& app, CmFlags& flags) {
  AddCmPort(app, flags.port);
  AddNumberBetween<uint64_t>(app, "--service", 0, UINT64_MAX, flags.service, "The service ID");
  AddNumberBetween<uint16_t>(app, "--ip-port", 0, UINT16_MAX, flags.ip_port,
                             "Or a port of rdma_cm's TCP space");
  app.add_option("--private", flags.agenda.private_data, "Private data for the REQ or REP");
  AddNumberBetween<uint32_t>(app, "--messages", 0, 1024, flags.agenda.messages,
                             "How many to send, and to receive (default 0)");
  AddNumberBetween<uint32_t>(app, "--size", 0, 1 << 20, flags.agenda.message_bytes,
                             "Of a message, in bytes (default 100)");
  app.add_option("--text", flags.agenda.text, "What each message starts with");
  app.add_option("--disconnect", flags.disconnect, "Who does (default: the side that connects)")
      ->check(CLI::IsMember({"local", "peer"}));
  AddRecording(app, flags.recording);
  AddJson(app, flags.json);
}

}  // namespace

void AddCmPort(CLI::App& app, CmPortFlags& flags) {
  AddHardware(app, flags.hardware);
  AddNumberBetween<uint8_t>(app, "--class-version", 0, 7, flags.class_version,
                            "Of the CM (default 2); 3 lets two Wefts talk beside ib_cm");
  app.add_flag("--no-verbs", flags.no_verbs, "Make up QPNs, and open no verbs device");
}

CLI::Option* AddPeer(CLI::App& app, const std::string& name, CmPortFlags& flags) {
  CLI::Option* peer =
      app.add_option(name, flags.peer, "The peer's LID or GID, or on RoCE its IP address");
  AddNumberBetween<uint8_t>(app, "--gid-index", 0, UINT8_MAX, flags.gid_index,
                            "The GID to send from");
  app.add_option("--local-ip", flags.local_ip, "For rdma_cm: ours, if it is not our GID")
      ->type_name("IP");
  app.add_option("--peer-ip", flags.peer_ip, "For rdma_cm: the peer's, if it is not its GID")
      ->type_name("IP");
  return peer->type_name("ADDRESS");
}

void AddCm(CLI::App& weft, ExitStatus& status) {
  CLI::App& app = *weft.add_subcommand("cm", "Run the Communication Manager on a real port");
  app.require_subcommand(1);
  app.footer("Example:\n  weft cm listen --backend umad --service 0x51");
  auto [listen, passive] =
      AddCommand(app, "listen", "Accept connections",
                 "weft cm listen --backend umad --service 0x51", CmListenCommand, status);
  AddConversation(listen, passive);
  AddNumberBetween<uint32_t>(listen, "--connections", 0, UINT32_MAX, passive.connections,
                             "How many to serve (default 1; 0 for no end)");

  auto [connect, active] = AddCommand(
      app, "connect", "Make one connection",
      "weft cm connect --backend umad --to 192.0.2.2 --ip-port 7471", CmConnectCommand, status);
  AddPeer(connect, "--to", active.port)->required();
  AddConversation(connect, active);
  AddNumberBetween<uint8_t>(connect, "--retries", 0, 15, active.options.retries,
                            "Of each message, on both sides (default 15)");
  AddNumberBetween<uint8_t>(connect, "--response-timeout", 0, cm::kMaxTimeout,
                            active.options.response_timeout, "As 4.096 us x 2^N (default 20)");
}

}  // namespace weft::cli
