// `rc`: an RC QP that no CM sets up, as in programs that exchange QP numbers over a socket.
#include <algorithm>
#include <optional>

#include "mad/support/status_macros.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

// What both QPs are given as they are wired. The defaults are those of perftest.
struct Wiring {
  IdSelector peer;
  uint8_t sl = 0;
  uint8_t ack_timeout = 14;
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;
};

std::optional<Wiring> ReadWiring(Arguments& arguments) {
  const Argument to = arguments.Option("to");
  Wiring wiring;
  const auto read = [&](const char* key, unsigned bits, uint8_t& value) {
    const Argument option = arguments.Option(key);
    if (option && !to) arguments.Fail(std::string(key) + "= goes with to=, and holds for both QPs");
    value = static_cast<uint8_t>(option.Number(bits, value));
  };
  read("sl", 4, wiring.sl);
  read("ack_timeout", 5, wiring.ack_timeout);
  read("retry_count", 3, wiring.retry_count);
  read("rnr_retry", 3, wiring.rnr_retry);
  if (!to) return std::nullopt;
  wiring.peer = to.LiveId();
  if (!wiring.peer.is_single()) arguments.Fail("to= takes one ID");
  return wiring;
}

absl::StatusOr<std::unique_ptr<mad::QueuePair>> NewRcQpInInit(World& world, fabric::PortRef port,
                                                              uint16_t p_key_index) {
  hca_model::Host* host = world.host(port.node);
  if (host == nullptr) return absl::UnavailableError("the node is powered off");
  WEFT_ASSIGN_OR_RETURN(auto qp, host->verbs().CreateQp({.type = IBV_QPT_RC}));
  const ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                               .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                               .pkey_index = p_key_index,
                               .port_num = port.port};
  WEFT_RETURN_IF_ERROR(qp->Modify(
      {attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS}));
  return qp;
}

// Takes the QP of `from` to RTS. Like a program that asks no SA, it knows only the two end ports.
absl::Status WireTo(const fabric::Fabric& fabric, const Application& from, const Application& to,
                    const Wiring& wiring) {
  constexpr uint8_t kRnrTimer = 12;  // 0.64 ms.
  const fabric::Port& near = fabric.port({from.node, *from.bare_port});
  const fabric::Port& far = fabric.port({to.node, *to.bare_port});
  const auto& mtu = mad::kPortInfo.neighbor_mtu;
  ibv_qp_attr attributes{
      .qp_state = IBV_QPS_RTR,
      .path_mtu = static_cast<ibv_mtu>(std::min(near.info.Get(mtu), far.info.Get(mtu))),
      .dest_qp_num = to.qpn().value(),
      .ah_attr = {.dlid = far.lid().value(), .sl = wiring.sl, .port_num = *from.bare_port},
      .max_rd_atomic = mad::AdapterLimits().max_initiator_depth,
      .max_dest_rd_atomic = mad::AdapterLimits().max_responder_resources,
      .min_rnr_timer = kRnrTimer,
      .timeout = wiring.ack_timeout,
      .retry_cnt = wiring.retry_count,
      .rnr_retry = wiring.rnr_retry};
  WEFT_RETURN_IF_ERROR(from.qp()->Modify(
      {attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER}));
  attributes.qp_state = IBV_QPS_RTS;
  return from.qp()->Modify({attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
                                            IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                            IBV_QP_MAX_QP_RD_ATOMIC});
}

// Only `rc` leaves a QP that no CM knows of in INIT.
absl::StatusOr<Application*> FindUnwiredQp(const IdSelector& id) {
  const std::vector<Application*> found = id.Expand();
  if (found.empty() || !found[0]->bare_qp || found[0]->qp()->state() != IBV_QPS_INIT) {
    return absl::FailedPreconditionError(id.text + " is no QP from 'rc' that has yet to be wired");
  }
  return found[0];
}

Step ReadRc(Arguments& arguments) {
  Scope& scope = arguments.scope();
  const std::string text = arguments.Word("a name for the QP").Text();
  const Place place = arguments.Required("on").EndPlace();
  if (scope.topology().node(place.node).is_switch() || scope.scripted(place.node)) {
    arguments.Fail("'rc' needs a host that is not scripted");
  }
  const auto p_key_index = static_cast<uint16_t>(arguments.Option("p_key_index").Number(16));
  const std::optional<Wiring> wiring = ReadWiring(arguments);
  IdName* name =
      arguments.ValueOr(scope.DeclareId(text, arguments.line()), arguments.placeholder_id());
  name->node = place.node;
  name->made_by_failed_call = static_cast<bool>(arguments.Option("fails"));
  return [=](Run& run) -> absl::Status {
    Application* peer = nullptr;
    if (wiring) {
      WEFT_ASSIGN_OR_RETURN(peer, FindUnwiredQp(wiring->peer));
    }
    const fabric::Fabric& fabric = run.world().fabric();
    const fabric::PortRef port = PortOf(fabric, place);
    WEFT_ASSIGN_OR_RETURN(auto qp, NewRcQpInInit(run.world(), port, p_key_index));
    WEFT_ASSIGN_OR_RETURN(name->bound, run.applications().Create(text, place.node));
    name->bound->bare_qp = std::move(qp);
    name->bound->bare_port = port.port;
    if (peer == nullptr) return absl::OkStatus();
    WEFT_RETURN_IF_ERROR(WireTo(fabric, *name->bound, *peer, *wiring));
    return WireTo(fabric, *peer, *name->bound, *wiring);
  };
}

}  // namespace

std::vector<Verb> RcVerbs() { return {{"rc", Verb::Kind::kCall, ReadRc}}; }

}  // namespace weft::scenarios
