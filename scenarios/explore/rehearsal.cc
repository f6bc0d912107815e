#include "scenarios/explore/rehearsal.h"

#include <iterator>

#include "absl/strings/str_cat.h"
#include "mad/wire/catalog.h"

namespace weft::scenarios {
namespace {

constexpr size_t kSampleSize = 256;

template <typename Map>
const typename Map::mapped_type& AnyEntry(const Map& map, sim::Random& random) {
  return std::next(map.begin(), static_cast<ptrdiff_t>(random.Below(map.size())))->second;
}

}  // namespace

SendingKind SendingKind::Of(const mad::Mad& mad) {
  return {mad.is_smp()                              ? Family::kSmp
          : mad.mgmt_class() == mad::MgmtClass::kCm ? Family::kCm
                                                    : Family::kOtherMad,
          mad::MadType::Of(mad).name(),
          mad.is_rmpp_control()
              ? absl::StrCat(" rmpp.type=", static_cast<int>(mad.Get(mad::kRmpp.type)))
              : ""};
}

SendingKind SendingKind::Of(fabric::Fault::Target target) {
  return {Family::kData, target == fabric::Fault::Target::kAck ? "ack" : "data"};
}

void Rehearsal::BeginStretch(uint32_t number, Time now) {
  EndStretch(now);
  stretches_.push_back({number});
  stretch_began_ = now;
}

void Rehearsal::EndStretch(Time now) {
  if (stretch_began_) stretches_.back().after = now - *stretch_began_;
  stretch_began_.reset();
  sent_in_stretch_.clear();
}

void Rehearsal::OnEvent(const mad::Event& event) {
  // An SM that starts before the first stretch can be a victim too.
  if (!stretch_began_ && !stretches_.empty()) return;
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    return OnSent(SendingKind::Of(sent->mad), event.node, sent->destination, event.time);
  }
  const auto* change = std::get_if<mad::StateChanged>(&event.body);
  if (change != nullptr && change->subject == mad::Subject::kSm && change->from.empty()) {
    last_sm_starts_[event.node] = stretches_.empty() ? 0 : stretches_.back().stretch;
  }
}

void Rehearsal::OnSent(SendingKind kind, NodeId from, std::optional<NodeId> to, Time now) {
  if (!stretch_began_) return;
  const Moment moment{stretches_.back().stretch, now - *stretch_began_};
  const std::string name = kind.type + kind.condition;
  Sample& sample = samples_[kind.family][name];
  Sending sending{std::move(kind), from, to, moment, sent_in_stretch_[{name, from}]++};
  if (++sample.seen <= kSampleSize) {
    sample.kept.push_back(std::move(sending));
  } else if (const uint64_t place = sampler_.Below(sample.seen); place < kSampleSize) {
    sample.kept[place] = std::move(sending);
  }
}

Rehearsal::Moment Rehearsal::AnyMoment(sim::Random& random) const {
  const Moment& end = stretches_[random.Below(stretches_.size())];
  return {end.stretch, Duration(random.Between(0, end.after.count()))};
}

const Rehearsal::Sending* Rehearsal::AnySending(sim::Random& random) const {
  if (samples_.empty()) return nullptr;
  const std::vector<Sending>& kept = AnyEntry(AnyEntry(samples_, random), random).kept;
  return &kept[random.Below(kept.size())];
}

}  // namespace weft::scenarios
