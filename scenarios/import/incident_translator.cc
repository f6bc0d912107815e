#include "scenarios/import/incident_translator.h"

#include "absl/strings/str_cat.h"

namespace weft::scenarios {

void IncidentTranslator::TranslateUpTo(Duration time) {
  const std::vector<Incident>& incidents = script_.report().incidents;
  for (; next_ < incidents.size() && incidents[next_].time <= time; ++next_)
    Translate(incidents[next_]);
}

void IncidentTranslator::Finish() {
  TranslateUpTo(Duration::max());
  if (next_ > 0) script_.Add("expect subnet up within=1min");
}

// Our side's SM has priority 1.
void IncidentTranslator::StartOtherSm(const std::string& node, int priority) {
  if (std::exchange(other_sm_runs_, true)) script_.Add("sm stop on=" + node);
  script_.Add(absl::StrCat("sm start on=", node, " priority=", priority));
}

void IncidentTranslator::Translate(const Incident& incident) {
  constexpr int kTriesOfAnSmp = 4;
  const std::string& ours = script_.node(script_.ours());
  const std::string& other = script_.node(incident.party);
  const std::string place = "  # " + incident.place;
  script_.WaitUntil(incident.time);
  switch (incident.kind) {
    case Incident::Kind::kTimeout: {
      if (script_.report().parties[incident.party].runs_sm && !other_sm_runs_) {
        StartOtherSm(other, 0);
        script_.Add(absl::StrCat("expect sm on=", other, " state=STANDBY"));
      }
      const std::string match = absl::StrCat(incident.smp, " from=", ours, " to=", other);
      script_.Add(absl::StrCat("drop ", match, " count=", kTriesOfAnSmp, place));
      script_.Add("mark");
      script_.Add("sm sweep on=" + ours);
      script_.Add("expect mad " + match);
      return;
    }
    case Incident::Kind::kBecameStandby:
      StartOtherSm(other, 15);
      return script_.Add(absl::StrCat("expect sm on=", ours, " state=STANDBY within=1min", place));
    case Incident::Kind::kBecameMaster:
      other_sm_runs_ = false;
      script_.Add("sm kill on=" + other);
      script_.Add(absl::StrCat("expect sm on=", ours, " state=MASTER within=2min", place));
      return script_.Add("expect subnet up");
  }
}

}  // namespace weft::scenarios
