#include "scenarios/import/management_translator.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/match.h"
#include "mad/wire/smp_attributes.h"

namespace weft::scenarios {
namespace {

// What an SM or its SA answers. The port's SMA answers other SMPs, from a state that we lack.
bool IsRequestToSm(const mad::Mad& mad) {
  if (mad.is_response() || mad.is_rmpp() || mad.method() == mad::Method::kReport) return false;
  return mad.mgmt_class() == mad::MgmtClass::kSubnAdm ||
         (mad.is_smp() &&
          (mad.attribute_id() == mad::SmInfo::kId || mad.method() == mad::Method::kTrap));
}

bool IsFirstOfAnswer(const mad::Mad& mad) {
  return mad.is_response() &&
         (!mad.is_rmpp() || (!mad.is_rmpp_control() && mad.Get(mad::kRmpp.first)));
}

// Whether our CM spoke while the request was on its way. The line for that message comes after the
// one for the answer, which then must not move the cursor past it.
bool IsOvertaken(const ReportedMad& request, const ReportedMad& answer) {
  constexpr ptrdiff_t kMostBetween = 64;
  if (answer.mad.is_rmpp() || &answer - &request > kMostBetween) return false;
  return std::any_of(&request, &answer, [&](const ReportedMad& between) {
    return between.from == answer.from && between.mad.mgmt_class() == mad::MgmtClass::kCm;
  });
}

}  // namespace

ManagementTranslator::ManagementTranslator(Script& script) : script_(script) {
  for (const ReportedMad& reported : script.report().mads) {
    if (reported.from == script.ours() && IsFirstOfAnswer(reported.mad)) {
      answers_.emplace(Key(reported.to, reported.mad.tid()), &reported);
    } else if (reported.to == script.ours() && IsRequestToSm(reported.mad)) {
      requests_.emplace(Key(reported.from, reported.mad.tid()), &reported);
    }
  }
}

void ManagementTranslator::Translate(const ReportedMad& reported) {
  const mad::Mad& mad = reported.mad;
  const std::string type = mad::MadType::Of(mad).name();
  if (reported.to == script_.ours() && IsRequestToSm(mad)) {
    Ask(reported);
  } else if (reported.from != script_.ours() || !IsFirstOfAnswer(mad)) {
    script_.Skip(absl::StrCat(type, ", which our side asks or is told in its own way"));
  } else if (mad.is_smp() && mad.attribute_id() != mad::SmInfo::kId &&
             mad.method() != mad::Method::kTrapRepress) {
    script_.Skip(absl::StrCat(type, ", of a port's own agent"));
  }
}

void ManagementTranslator::Ask(const ReportedMad& request) {
  const std::string type = mad::MadType::Of(request.mad).name();
  const std::string tid = absl::StrFormat(" mad.transaction_id=%#x", request.mad.tid().value());
  script_.WaitFor(request);
  const std::string send = absl::StrCat(type, script_.Ends(request), tid, FieldsOf(request));
  const auto [first, end] = answers_.equal_range({request.from, request.mad.tid()});
  const auto answer =
      std::find_if(first, end, [&](const auto& entry) { return entry.second > &request; });
  // A log has only what arrived. In a capture, an answer that follows a retry is the retry's.
  const auto retry = std::next(requests_.find({Key(request.from, request.mad.tid()), &request}));
  if (!script_.report().author && answer != end && retry != requests_.end() &&
      retry->first == Key(request.from, request.mad.tid()) && retry->second < answer->second) {
    script_.report().Infer(request, absl::StrCat("a ", type, " was lost on its way to our side"));
    return script_.AddLost(request, send);
  }
  script_.Add("send " + send, request);
  const std::string pattern =
      absl::StrCat("mad ", mad::MadType::Of(mad::MakeResponse(request.mad)).name(),
                   " to=", script_.node(request.from), tid);
  ++asked_[type];
  if (answer == end) {
    ++unanswered_[type];
    script_.Add(absl::StrCat("expect ", pattern, script_.Promptly(request)));
    return;
  }
  const bool is_first = answered_.insert({request.from, request.mad.tid()}).second;
  const bool counts = is_first && IsOvertaken(request, *answer->second);
  script_.Add(absl::StrFormat("expect %s%s mad.status=%#x%s%s", counts ? "count " : "", pattern,
                              answer->second->mad.status(), counts ? " is=1" : "",
                              script_.Promptly(request)),
              *answer->second);
  answers_.erase(answer);
}

std::string ManagementTranslator::FieldsOf(const ReportedMad& request) const {
  const mad::Mad& mad = request.mad;
  const uint64_t components = mad.is_smp() ? 0 : mad.Get(mad::kSa.component_mask);
  const std::vector<Party>& parties = script_.report().parties;
  const mad::MadType type = mad::MadType::Of(mad);
  std::string text;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue value = mad::FieldValue::Read(field, mad);
    const absl::string_view name = field.name;
    const bool is_chosen = (field.component & components) != 0 || name == "sa.component_mask";
    const bool is_of_header =
        absl::StrContains(name, '.') && name != "mad.attribute_modifier" && name != "sa.sm_key";
    const bool is_other_version =
        name == "mad.class_version" && value.number != mad::ClassVersion(mad.mgmt_class());
    if (!is_chosen && !is_other_version && (value.is_zero() || is_of_header)) continue;
    std::string shown = value.text();
    for (size_t party = 0; party < parties.size() && !value.is_zero(); ++party) {
      if (field.notation == mad::Notation::kGid &&
          parties[party].Has(mad::ReadGid(value.bytes.data()))) {
        shown = script_.Reference(party, "gid", shown);
      } else if (absl::EndsWith(name, "lid") && parties[party].Has(Lid(value.number))) {
        shown = script_.Reference(party, "lid", shown);
      }
    }
    absl::StrAppend(&text, " ", name, "=", shown);
  }
  return text;
}

void ManagementTranslator::Finish() {
  for (const auto& [type, count] : unanswered_) {
    script_.report().remarks.push_back(
        absl::StrCat(count == asked_[type] ? "none" : absl::StrCat("only ", asked_[type] - count),
                     " of the ", asked_[type], " ", type,
                     " was answered in the recording; the scenario expects an answer to each"));
  }
}

}  // namespace weft::scenarios
