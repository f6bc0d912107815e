#include "fabric/fault_index.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace weft::fabric {

std::vector<FaultIndex::Form>::iterator FaultIndex::Find(const mad::MatchForm& form) {
  return std::ranges::find_if(forms_,
                              [&](const Form& known) { return known.form.name() == form.name(); });
}

void FaultIndex::Add(FaultId id, const mad::Match& match, uint64_t skip) {
  mad::MatchForm form(match);
  auto found = Find(form);
  if (found == forms_.end()) found = forms_.insert(found, Form{std::move(form)});
  Faults& faults = found->by_key[mad::MatchForm::KeyOf(match)];
  faults.waiting.emplace(faults.matches + std::min(skip, UINT64_MAX - faults.matches), id);
}

void FaultIndex::Remove(FaultId id, const mad::Match& match) {
  const auto form = Find(mad::MatchForm(match));
  const auto found = form->by_key.find(mad::MatchForm::KeyOf(match));
  Faults& faults = found->second;
  faults.due.erase(id);
  if (faults.due.empty() && faults.waiting.empty()) form->by_key.erase(found);
  if (form->by_key.empty()) forms_.erase(form);
}

bool FaultIndex::MayActOn(const mad::Mad& mad) const {
  return std::ranges::any_of(forms_,
                             [&](const Form& known) { return known.form.type().Includes(mad); });
}

std::vector<FaultId> FaultIndex::CountAndFind(NodeId sender, const mad::MadSent& sent) {
  std::vector<FaultId> due;
  for (Form& form : forms_) {
    const std::optional<std::string> key = form.form.KeyOf(sender, sent);
    const auto found = key ? form.by_key.find(*key) : form.by_key.end();
    if (found == form.by_key.end()) continue;
    Faults& faults = found->second;
    while (!faults.waiting.empty() && faults.waiting.begin()->first == faults.matches) {
      faults.due.insert(faults.waiting.extract(faults.waiting.begin()).mapped());
    }
    ++faults.matches;
    due.insert(due.end(), faults.due.begin(), faults.due.end());
  }
  std::ranges::sort(due);
  return due;
}

}  // namespace weft::fabric
