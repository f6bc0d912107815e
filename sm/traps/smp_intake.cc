#include "sm/traps/smp_intake.h"

#include "mad/support/status_macros.h"

namespace weft::sm {

absl::StatusOr<std::unique_ptr<SmpIntake>> SmpIntake::Create(mad::Env& env,
                                                             mad::Transport& transport,
                                                             const Options& options,
                                                             Listener* listener) {
  std::unique_ptr<SmpIntake> intake(new SmpIntake(transport, options, listener));
  WEFT_ASSIGN_OR_RETURN(intake->directed_, intake->Register(env, mad::MgmtClass::kSubnDirected));
  WEFT_ASSIGN_OR_RETURN(intake->lid_routed_, intake->Register(env, mad::MgmtClass::kSubnLidRouted));
  return intake;
}

absl::StatusOr<std::unique_ptr<mad::Agent>> SmpIntake::Register(mad::Env& env,
                                                                mad::MgmtClass mgmt_class) {
  mad::Registration registration{mgmt_class, mad::ClassVersion(mgmt_class)};
  if (listener_ == nullptr) return mad::Agent::Create(env, transport_, registration, nullptr);
  registration.methods = {mad::Method::kGet, mad::Method::kSet};
  if (mgmt_class == mad::MgmtClass::kSubnLidRouted) {
    registration.methods.push_back(mad::Method::kTrap);
  }
  return mad::Agent::Create(env, transport_, registration,
                            [this](const mad::Message& request) { OnRequest(request); });
}

void SmpIntake::OnRequest(const mad::Message& request) {
  const mad::Mad& smp = request.mad;
  if (smp.method() == mad::Method::kTrap) {
    if (smp.attribute_id() == mad::Notice::kId) OnTrap(request);
  } else if (smp.attribute_id() == mad::SmInfo::kId) {
    OnSmInfo(request);
  } else {
    Transmit(mad::MakeResponse(smp, UMAD_STATUS_ATTR_NOT_SUPPORTED), request.from);
  }
}

void SmpIntake::OnTrap(const mad::Message& trap) {
  // The local SMA's traps can come with no source LID.
  mad::Address issuer = trap.from;
  if (!IsUnicast(issuer.lid)) issuer.lid = transport_.port().lid;
  // A trap carries no M_Key, but the port checks that of the repress.
  Transmit(mad::MakeResponse(trap.mad).Set(mad::kSmp.m_key, options_.m_key), issuer);
  mad::Notice notice = trap.mad.payload<mad::Notice>().Set(mad::kNotice.issuer_gid, Gid());
  if (!IsUnicast(notice.Get(mad::kNotice.issuer_lid)))
    notice.Set(mad::kNotice.issuer_lid, issuer.lid);
  listener_->OnTrap(notice);
}

// The default SM_Key is no secret, and may be left out, as the stock sminfo does.
bool SmpIntake::HasOurSmKey(const mad::Mad& control) const {
  const uint64_t sm_key = control.payload<mad::SmInfo>().Get(mad::kSmInfo.sm_key);
  return sm_key == options_.sm_key || (sm_key == 0 && options_.sm_key == Options().sm_key);
}

// SMInfo passes the SMA by, so its M_Key is checked here, by the rules of a port.
void SmpIntake::OnSmInfo(const mad::Message& request) {
  const mad::Mad& smp = request.mad;
  const bool is_get = smp.method() == mad::Method::kGet;
  const bool has_m_key = options_.m_key == MKey(0) || smp.Get(mad::kSmp.m_key) == options_.m_key;
  if (!has_m_key && (!is_get || options_.m_key_protect_bits >= 2)) return;
  ++answers_;
  const bool accepted =
      is_get ||
      (HasOurSmKey(smp) && listener_->OnSmControl(static_cast<SmControl>(smp.attribute_modifier()),
                                                  smp.payload<mad::SmInfo>()));
  mad::SmInfo shown = listener_->OwnSmInfo();
  if (!has_m_key && options_.m_key_protect_bits == 1) shown.Set(mad::kSmInfo.sm_key, 0);
  Transmit(mad::MakeResponse(smp, accepted ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE)
               .set_payload(shown),
           request.from);
}

void SmpIntake::SendTrap144(Lid master) {
  const Lid own = transport_.port().lid;
  if (!IsUnicast(own) || !IsUnicast(master)) return;
  mad::Notice notice;
  notice.Set(mad::kNotice.is_generic, true)
      .Set(mad::kNotice.type, mad::Notice::kInformational)
      .Set(mad::kNotice.producer_type, mad::Notice::kClassManager)
      .Set(mad::kNotice.trap_number, UMAD_SM_LOCAL_CHANGES_TRAP)
      .Set(mad::kNotice.issuer_lid, own)
      .Set(mad::kNoticeDetail.port_lid, own)
      .Set(mad::kNoticeDetail.capability_mask, mad::kIsSm);
  Transmit(mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kTrap, mad::Notice::kId)
               .Set(mad::kHeader.tid, Tid(++traps_sent_))
               .set_payload(notice),
           mad::SmiAddress(master));
}

void SmpIntake::Transmit(const mad::Mad& smp, const mad::Address& to) {
  mad::Agent& agent = smp.mgmt_class() == mad::MgmtClass::kSubnDirected ? *directed_ : *lid_routed_;
  // The same as a loss on the wire, which every sender here recovers from by repeating itself.
  agent.Send(smp, to).IgnoreError();
}

}  // namespace weft::sm
