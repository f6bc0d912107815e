#include "programs/guest/guest_port.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <deque>
#include <utility>

#include "fabric/directed_route.h"
#include "programs/kernel/uverbs/attributes.h"

namespace weft::programs {
namespace {

static_assert(WEFT_GIDS == fabric::kGuidsPerPort && WEFT_P_KEYS == fabric::kPKeysPerPort);

// The guest can call no other verb meanwhile. An SMA that answers at all takes microseconds.
constexpr Duration kLocalSmaTimeout = std::chrono::milliseconds(100);

// What a receive of QP0 or QP1 is filled with.
struct ArrivedMad {
  ibv_grh grh{};
  std::array<uint8_t, mad::Mad::kSize> mad{};
};

ibv_grh GrhOfMad(const mad::Grh& from, const fabric::Port& port) {
  constexpr uint32_t kIpVersion = 6;
  constexpr uint8_t kIbaTransport = 0x1b;
  constexpr uint16_t kBytesAfterGrh = 12 + 8 + mad::Mad::kSize + 4;  // With BTH, DETH and ICRC.
  ibv_grh grh{.version_tclass_flow =
                  htobe32(kIpVersion << 28 | uint32_t{from.traffic_class} << 20 | from.flow_label),
              .paylen = htobe16(kBytesAfterGrh),
              .next_hdr = kIbaTransport,
              .hop_limit = from.hop_limit};
  mad::WriteGid(grh.sgid.raw, from.gid);
  mad::WriteGid(grh.dgid.raw, port.gid(from.gid_index));
  return grh;
}

}  // namespace

class GuestPort::MadQp final : public GuestQp {
 public:
  MadQp(GuestPort& port, uint32_t handle, hca_model::KeyUser user)
      : port_(port), handle_(handle), user_(user) {
    port_.mad_qps_[user_.qpn.value()] = this;
  }
  ~MadQp() override { port_.mad_qps_[user_.qpn.value()] = nullptr; }

  // A MAD that the port cannot send is lost, as any datagram may be.
  bool PostSend(hca_model::SendWork work) override {
    mad::Mad mad;
    ibv_wc_status status = IBV_WC_SUCCESS;
    if (work.length != mad::Mad::kSize) {
      status = IBV_WC_LOC_LEN_ERR;
    } else if (!Gather(port_.adapter_.keys(), user_, work.buffers, absl::MakeSpan(mad.bytes))) {
      status = IBV_WC_LOC_PROT_ERR;
    } else {
      port_.Transmit(mad, *work.to).IgnoreError();
    }
    port_.writer_.Complete(handle_, 1, {{.id = work.id, .status = status}, user_.qpn});
    return true;
  }

  bool PostReceive(hca_model::ReceiveWork work) override {
    if (receives_.size() == kMostWorkRequests) return false;
    receives_.push_back(std::move(work));
    return true;
  }

  // False if no receive is posted.
  bool Deliver(const mad::Mad& mad, const mad::Address& from) {
    if (receives_.empty()) return false;
    const hca_model::ReceiveWork work = std::move(receives_.front());
    receives_.pop_front();
    ArrivedMad arrived{.mad = mad.bytes};
    if (from.grh) arrived.grh = GrhOfMad(*from.grh, port_.adapter_.fabric().port(port_.ref_));
    hca_model::WorkCompletion done{
        {.id = work.id, .opcode = IBV_WC_RECV, .length = sizeof(arrived), .from = from}, user_.qpn};
    if (work.length < sizeof(arrived)) {
      done.status = IBV_WC_LOC_LEN_ERR;
    } else if (!Scatter(port_.adapter_.keys(), user_, *work.buffers, 0,
                        {reinterpret_cast<const uint8_t*>(&arrived), sizeof(arrived)})) {
      done.status = IBV_WC_LOC_PROT_ERR;
    }
    port_.writer_.Complete(handle_, 0, done);
    return true;
  }

 private:
  GuestPort& port_;
  const uint32_t handle_;
  const hca_model::KeyUser user_;
  std::deque<hca_model::ReceiveWork> receives_;
};

GuestPort::GuestPort(hca_model::Adapter& adapter, FrameWriter& writer, PortNumber number)
    : adapter_(adapter),
      writer_(writer),
      ref_{adapter.node(), number},
      state_(adapter.fabric().port(ref_).state()) {
  Announce();
}

GuestPort::~GuestPort() { adapter_.fabric().SetIsSm(ref_, false); }

std::unique_ptr<GuestQp> GuestPort::OpenMadQp(const weft_new_qp& wanted,
                                              hca_model::ProtectionDomain domain) {
  if (mad_qps_.at(wanted.type) != nullptr) return nullptr;
  return std::make_unique<MadQp>(*this, wanted.handle,
                                 hca_model::KeyUser{domain, Qpn(wanted.type)});
}

// ib_core has taken a directed route's first step, which the model takes too.
absl::Status GuestPort::Transmit(mad::Mad mad, const mad::Address& to) {
  using mad::kSmp;
  if (mad.mgmt_class() == mad::MgmtClass::kSubnDirected && fabric::StartsDirected(mad)) {
    const int back = mad.Get(kSmp.returning) ? 1 : -1;
    mad.Set(kSmp.hop_pointer, static_cast<uint8_t>(mad.Get(kSmp.hop_pointer) + back));
  }
  return adapter_.fabric().Transmit(ref_, mad, to);
}

void GuestPort::AskSma(const mad::Mad& smp) {
  if (!Transmit(smp, mad::kDirectedAddress).ok()) return writer_.Reply(EINVAL);
  asked_ = smp.tid();
  sma_timeout_ = adapter_.After(kLocalSmaTimeout, [this] {
    if (std::exchange(asked_, std::nullopt)) writer_.Reply(ETIMEDOUT);
  });
}

void GuestPort::SetIsSm(bool is_sm) {
  adapter_.fabric().SetIsSm(ref_, is_sm);
  Announce();
}

fabric::Software::Verdict GuestPort::OnMad(const mad::Mad& mad, const mad::Address& from) {
  using Verdict = fabric::Software::Verdict;
  if (mad.is_smp() && mad.is_response() && mad.tid() == asked_) {
    asked_.reset();
    writer_.Reply(0, 0, BytesOf(mad.bytes));
    return Verdict::kTaken;
  }
  MadQp* qp = mad_qps_[mad.is_smp() ? WEFT_QP0 : WEFT_QP1];
  if (qp == nullptr) return Verdict::kNoReceiver;
  return qp->Deliver(mad, from) ? Verdict::kTaken : Verdict::kQueueFull;
}

// The guest hears of it in this same instant, once the change is whole, and so before any MAD that
// follows from it.
void GuestPort::OnChange(mad::PortChange change) {
  using mad::PortChange;
  using mad::PortState;
  const auto raise_if = [this](bool condition, ibv_event_type event) {
    if (condition) events_ |= 1U << event;
  };
  const PortState state = adapter_.fabric().port(ref_).state();
  const PortState before = std::exchange(state_, state);
  raise_if(state != before && state == PortState::kActive, IBV_EVENT_PORT_ACTIVE);
  raise_if(state != before && (before == PortState::kActive || state == PortState::kDown),
           IBV_EVENT_PORT_ERR);
  raise_if(change == PortChange::kLid, IBV_EVENT_LID_CHANGE);
  raise_if(change == PortChange::kSmLid, IBV_EVENT_SM_CHANGE);
  raise_if(change == PortChange::kGids, IBV_EVENT_GID_CHANGE);
  raise_if(change == PortChange::kPKeys, IBV_EVENT_PKEY_CHANGE);
  raise_if(change == PortChange::kClientReregister, IBV_EVENT_CLIENT_REREGISTER);
  announcement_ = adapter_.After({}, [this] { Announce(); });
}

void GuestPort::Announce() {
  const fabric::Port& port = adapter_.fabric().port(ref_);
  weft_port frame{
      .number = ref_.port, .events = std::exchange(events_, 0), .attributes = PortAttributes(port)};
  for (size_t index = 0; index < WEFT_GIDS; ++index) {
    mad::WriteGid(frame.gids[index], port.gid(index));
  }
  std::ranges::transform(port.p_keys(), frame.p_keys, &PKey::value);
  writer_.Write(WEFT_PORT, BytesOf(frame));
}

}  // namespace weft::programs
