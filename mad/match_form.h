// Lets one look-up find, among many Matches, those that a MAD meets.
//
// Matches that differ only in their values have one form. The form reads a key from a MAD, and the
// MAD meets exactly those Matches of the form that have this key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mad/match.h"

namespace weft::mad {

class MatchForm {
 public:
  explicit MatchForm(const Match& match);

  // Two forms are the same if their names are.
  const std::string& name() const { return name_; }
  const MadType& type() const { return shared_.type; }

  static std::string KeyOf(const Match& match);
  // Nothing if it meets no Match of this form.
  std::optional<std::string> KeyOf(NodeId sender, const MadSent& sent) const;

 private:
  std::string name_;
  Match shared_;  // What all Matches of the form ask for.
  bool names_sender_;
  bool names_destination_;
  std::vector<FieldSpec> fields_;
};

}  // namespace weft::mad
