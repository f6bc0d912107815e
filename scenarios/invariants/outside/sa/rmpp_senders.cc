#include "scenarios/invariants/outside/sa/rmpp_senders.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

using mad::kRmpp;

constexpr Duration kResendAfter = std::chrono::seconds(2);
constexpr int kResends = 3;
constexpr uint8_t kTooManyRetries = 126;
// A length counts the SA's header in each segment too.
constexpr uint32_t kSaHeaderBytes = 20;
constexpr uint32_t kPayloadBytes = kSaHeaderBytes + UMAD_LEN_SA_DATA;

Gid GidOf(const mad::Address& address) { return address.grh ? address.grh->gid : Gid(); }

}  // namespace

bool RmppSenders::IsOdd(const Key& key, const Transfer& transfer) const {
  const fabric::PortRef port = std::get<fabric::PortRef>(key);
  const SubnetWatch::Sm* sm = watch_.Find(port);
  return last_oddity_ >= transfer.began || sm == nullptr || sm->claim != transfer.claim ||
         evidence_.world.paused(port.node);
}

void RmppSenders::OnEvent(const mad::Event& event) {
  if (!transfers_.empty() && event.time > next_look_) JudgeOverdue(event.time);
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.mgmt_class() == mad::MgmtClass::kSubnAdm) OnReceived(event, *received);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.mgmt_class() != mad::MgmtClass::kSubnAdm) return;
    last_sa_mad_ = event.id;
    if (!evidence_.excuses.is_forging()) return OnSent(event, *sent);
    if (sent->mad.is_rmpp() || sent->mad.is_response()) NoteOddity(event.time);
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    // A MAD that is changed may be delayed as well.
    if (fault->sent == last_sa_mad_ &&
        (fault->kind == mad::MadFaulted::Kind::kRewritten || last_oddity_ >= event.time)) {
      NoteOddity(std::max(event.time, evidence_.excuses.last_release()));
    }
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kNode) NoteOddity(event.time);
  }
}

void RmppSenders::OnRefusal(const mad::Mad& refused) {
  if (refused.mgmt_class() == mad::MgmtClass::kSubnAdm)
    NoteOddity(evidence_.fabric().queue().now());
}

void RmppSenders::NoteOddity(Time until) {
  last_oddity_ = std::max(last_oddity_.value_or(until), until);
}

void RmppSenders::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  if (mad.is_response()) return;
  const Key key{mad.tid(), {event.node, received.port}, received.from.lid, GidOf(received.from)};
  if (!mad.is_rmpp()) {
    request_ = key;
    return;
  }
  const auto found = transfers_.find(key);
  if (found == transfers_.end() || IsOdd(key, found->second)) return;
  Transfer& transfer = found->second;
  const uint32_t number = mad.Get(kRmpp.segment_number);
  const uint32_t window_last = mad.Get(kRmpp.new_window_last);
  const bool is_ack = mad.Get(kRmpp.type) == mad::RmppType::kAck;
  if (is_ack && (number < transfer.acknowledged || window_last < transfer.window_last)) return;
  if (!is_ack || number >= transfer.count || number > transfer.window_last) {
    transfers_.erase(found);
    return;
  }
  if (std::exchange(transfer.acknowledged, number) < number) {
    transfer.timer_set = event.time;
    transfer.resends = 0;
  }
  transfer.window_last = window_last;
  ack_ = key;
}

void RmppSenders::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  const fabric::PortRef port{event.node, sent.port};
  const SubnetWatch::Sm* sm = mad.is_rmpp() && mad.is_response() ? watch_.Find(port) : nullptr;
  if (sm == nullptr) return;
  const Key key{mad.tid(), port, sent.to.lid, GidOf(sent.to)};
  // A port that requires a GRH adds one to its answer.
  if (request_ == Key(mad.tid(), port, sent.to.lid, Gid())) request_ = key;
  const bool is_data = mad.Get(kRmpp.type) == mad::RmppType::kData;
  // A repeated request begins another transfer if its table has become empty, or is so no more.
  const uint16_t stride = mad.Get(mad::kSa.attribute_offset);
  const auto known = transfers_.find(key);
  if (known == transfers_.end() || (request_ == key && is_data && known->second.stride != stride)) {
    if (request_ != key || !is_data) return;
    const uint32_t length = mad.Get(kRmpp.payload_length);
    transfers_[key] = {.first_event = event.id,
                       .claim = sm->claim,
                       .began = event.time,
                       .length = length,
                       .stride = stride,
                       .count = std::max((length + kPayloadBytes - 1) / kPayloadBytes, 1U)};
  }
  Transfer& transfer = transfers_.at(key);
  if (IsOdd(key, transfer)) {
    transfer.timer_set = event.time;
    return;
  }
  const uint32_t number = mad.Get(kRmpp.segment_number);
  if (request_ == key && transfer.acknowledged == 0) transfer.timer_set = event.time;
  if (request_ != key && ack_ != key && event.time != transfer.timer_set) {
    OnTimeout(event, mad, transfer);
  }
  if (!is_data) {
    transfers_.erase(key);
  } else if (number > transfer.sent) {
    OnNewSegment(event, mad, transfer);
  } else {
    const mad::ByteSpan part =
        mad::ByteSpan(transfer.data)
            .subspan(size_t{number - 1} * UMAD_LEN_SA_DATA, UMAD_LEN_SA_DATA);
    segments_.Judge(std::equal(part.begin(), part.end(), &mad.bytes[mad.payload_offset()]), event,
                    "a segment that is sent again has other data");
  }
}

void RmppSenders::OnNewSegment(const mad::Event& event, const mad::Mad& segment,
                               Transfer& transfer) {
  const uint32_t number = ++transfer.sent;
  const bool is_last = number == transfer.count;
  const uint32_t payload = is_last ? transfer.length - (number - 1) * kPayloadBytes : kPayloadBytes;
  const bool is_right = segment.Get(kRmpp.segment_number) == number &&
                        number <= std::min(transfer.window_last, transfer.count) &&
                        segment.Get(kRmpp.version) == UMAD_RMPP_VERSION &&
                        segment.Get(kRmpp.status) == 0 && payload >= kSaHeaderBytes &&
                        segment.Get(kRmpp.first) == (number == 1) &&
                        segment.Get(kRmpp.last) == is_last &&
                        (!is_last || segment.Get(kRmpp.payload_length) == payload);
  if (!is_right) {
    return segments_.Break(
        event, absl::StrFormat("segment %d of %d is malformed, out of order or beyond the window",
                               number, transfer.count));
  }
  segments_.Pass();
  std::copy_n(&segment.bytes[segment.payload_offset()], payload - kSaHeaderBytes,
              std::back_inserter(transfer.data));
  if (is_last && transfer.use) std::exchange(transfer.use, nullptr)(transfer.data);
}

// `sent` is the first MAD that the sender's timer has caused.
void RmppSenders::OnTimeout(const mad::Event& event, const mad::Mad& sent, Transfer& transfer) {
  const Duration wait = event.time - std::exchange(transfer.timer_set, event.time);
  const bool is_right = transfer.resends++ < kResends
                            ? sent.Get(kRmpp.type) == mad::RmppType::kData &&
                                  sent.Get(kRmpp.segment_number) <= transfer.acknowledged + 1
                            : sent.Get(kRmpp.type) == mad::RmppType::kAbort &&
                                  sent.Get(kRmpp.status) == kTooManyRetries;
  resends_.Judge(is_right && wait == kResendAfter, event,
                 absl::StrFormat("an RMPP sender does this at its timeout %d, after %s",
                                 transfer.resends, FormatDuration(wait)));
}

void RmppSenders::EndStep() {
  request_.reset();
  if (!ack_) return;
  const auto found = transfers_.find(*std::exchange(ack_, std::nullopt));
  if (found == transfers_.end() || IsOdd(found->first, found->second)) return;
  const Transfer& transfer = found->second;
  if (transfer.sent >= std::min(transfer.window_last, transfer.count)) return;
  segments_.Break("an RMPP sender does not fill the window that it was given",
                  transfer.first_event);
}

void RmppSenders::JudgeOverdue(Time now) {
  // Longer than a transfer can stay silent.
  constexpr Duration kOblivion = std::chrono::minutes(1);
  next_look_ = now + std::chrono::seconds(1);
  std::erase_if(transfers_, [&](const auto& entry) {
    const auto& [key, transfer] = entry;
    if (IsOdd(key, transfer)) {
      return now > std::max(transfer.timer_set, last_oddity_.value_or(Time())) + kOblivion &&
             !evidence_.world.paused(std::get<fabric::PortRef>(key).node);
    }
    if (now <= transfer.timer_set + kResendAfter) return false;
    resends_.Break("an RMPP sender neither sends again nor aborts", transfer.first_event);
    return true;
  });
}

void RmppSenders::WhenAllIsSent(const mad::Event& first_segment,
                                std::function<void(mad::ByteSpan)> use) {
  const auto found = request_ ? transfers_.find(*request_) : transfers_.end();
  if (found == transfers_.end() || found->second.first_event != first_segment.id) return;
  Transfer& transfer = found->second;
  if (transfer.sent == transfer.count) return use(transfer.data);
  transfer.use = std::move(use);
}

const std::vector<uint8_t>* RmppSenders::DataOf(Tid tid) const {
  const auto is_one = [&](auto at) {
    return at != transfers_.end() && std::get<Tid>(at->first) == tid;
  };
  const auto found = transfers_.lower_bound({tid, {}, Lid(), Gid()});
  if (!is_one(found) || is_one(std::next(found)) || IsOdd(found->first, found->second))
    return nullptr;
  return found->second.sent == found->second.count ? &found->second.data : nullptr;
}

}  // namespace weft::scenarios::reference
