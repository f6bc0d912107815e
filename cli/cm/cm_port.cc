#include "cli/cm/cm_port.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/sa_client.h"
#include "mad/support/status_macros.h"
#include "mad/umad/adapter.h"
#include "mad/umad/made_up_verbs.h"
#include "mad/wire/ip_addressing.h"

namespace weft::cli {
namespace {

absl::Status ReadIpFlags(const CmPortFlags& flags, CmPort& port) {
  if (flags.local_ip.empty() && flags.peer_ip.empty()) return absl::OkStatus();
  const std::optional<Gid> local = mad::ParseIpAddress(flags.local_ip);
  const std::optional<Gid> peer = mad::ParseIpAddress(flags.peer_ip);
  if (!local || !peer || mad::IsIpv4(*local) != mad::IsIpv4(*peer)) {
    return absl::InvalidArgumentError(
        "--local-ip and --peer-ip go together, and take two IP addresses of one family");
  }
  port.local_ip = *local;
  port.peer_ip = *peer;
  return absl::OkStatus();
}

absl::Status OpenVerbs(CmPort& port) {
  umad::Port& real = port.session->port();
  auto adapter = umad::Adapter::Open(port.session->loop(), real.ca_name());
  if (!adapter.ok()) {
    return {adapter.status().code(),
            absl::StrCat(adapter.status().message(), ", or add --no-verbs to make up QPNs")};
  }
  WEFT_ASSIGN_OR_RETURN(port.roce_mtu, (*adapter)->ActiveMtu(real.port().number));
  port.verbs = *std::move(adapter);
  return absl::OkStatus();
}

absl::StatusOr<mad::PathRecord> AskSaForPath(const CmPort& port, std::optional<ServiceId> service) {
  using mad::kPathRecord;
  HardwareSession& session = *port.session;
  const mad::PortStatus& own = session.port().port();
  const size_t gid_index = port.gid_index.value_or(0);
  if (gid_index >= own.gids.size() || own.gids[gid_index] == Gid()) {
    return absl::InvalidArgumentError(absl::StrCat("the port has no GID ", gid_index));
  }
  const auto* lid = std::get_if<Lid>(&*port.peer);
  if (lid == nullptr && mad::IsIpv4(std::get<Gid>(*port.peer))) {
    return absl::InvalidArgumentError("on InfiniBand, name the peer by its LID or GID");
  }
  mad::PathRecord wanted;
  wanted.Set(kPathRecord.sgid, own.gids[gid_index])
      .Set(kPathRecord.service_id, service.value_or(ServiceId()))
      .Set(kPathRecord.reversible, true)
      .Set(kPathRecord.numb_path, 1);
  lid != nullptr ? wanted.Set(kPathRecord.dlid, *lid)
                 : wanted.Set(kPathRecord.dgid, std::get<Gid>(*port.peer));
  const uint64_t components =
      kPathRecord.sgid.component | kPathRecord.reversible.component |
      kPathRecord.numb_path.component | (service ? kPathRecord.service_id.component : 0) |
      (lid != nullptr ? kPathRecord.dlid.component : kPathRecord.dgid.component);

  WEFT_ASSIGN_OR_RETURN(const auto sa, mad::SaClient::Create(session.loop(), session.port()));
  std::optional<absl::StatusOr<mad::PathRecord>> answer;
  const Handle query = sa->Exchange<mad::PathRecord>(
      mad::Method::kGet, wanted, components,
      [&answer](const absl::StatusOr<mad::PathRecord>& path) { answer = path; });
  WEFT_RETURN_IF_ERROR(session.RunUntil([&] { return answer.has_value(); }));
  if (!answer) return absl::CancelledError("interrupted while asking the SA for a path");
  if (answer->ok()) return **answer;
  return absl::UnavailableError(
      absl::StrCat("the SA gave no path to the peer: ", answer->status().message(),
                   "; check the address, and that an SM is running"));
}

}  // namespace

absl::StatusOr<CmPort> CmPort::Open(const CmPortFlags& flags, const RecordingFlags& recording) {
  CmPort port{.gid_index = flags.gid_index};
  if (!flags.peer.empty()) {
    WEFT_ASSIGN_OR_RETURN(port.peer, umad::ParsePeerAddress(flags.peer));
  }
  WEFT_RETURN_IF_ERROR(ReadIpFlags(flags, port));
  WEFT_RETURN_IF_ERROR(recording.Check());
  WEFT_ASSIGN_OR_RETURN(
      port.session, HardwareSession::Open(flags.hardware, umad::PortUse::kConnections, recording));
  if (flags.no_verbs) {
    port.verbs = std::make_unique<umad::MadeUpVerbs>(port.session->loop().Seed("QPN"));
  } else {
    WEFT_RETURN_IF_ERROR(OpenVerbs(port));
  }
  return port;
}

absl::Status CmPort::FindPath(std::optional<ServiceId> service) {
  const mad::PortStatus& own = session->port().port();
  WEFT_ASSIGN_OR_RETURN(path, own.is_ethernet ? umad::RocePath(own, *peer, gid_index, roce_mtu)
                                              : AskSaForPath(*this, service));
  if (peer_ip == Gid()) {
    local_ip = path.Get(mad::kPathRecord.sgid);
    peer_ip = path.Get(mad::kPathRecord.dgid);
  }
  return absl::OkStatus();
}

}  // namespace weft::cli
