#include "fabric/topology/record_comment.h"

#include <array>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fabric/topology/draft.h"
#include "fabric/topology/line_scanner.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

constexpr uint64_t kMaxLmc = 7;

// "4xQDR" and what may be a misspelling of it, but not "2x100" or "0x1f".
bool LooksLikeRate(absl::string_view word) {
  LineScanner scanner(word);
  return scanner.TakeDecimal().value_or(0) != 0 && scanner.Take("x") &&
         !scanner.TakeLetters().empty();
}

// ibsim's w= counts lanes. Its s= and e= are PortInfo's masks of speeds and extended speeds.
absl::Status ApplyIbsimOption(absl::string_view word, mad::LinkRate& rate) {
  using enum mad::LinkSpeed;
  constexpr std::array kSpeeds = {kSdr, kDdr, kQdr};
  constexpr std::array kExtendedSpeeds = {kFdr, kEdr, kHdr, kNdr};
  const char key = absl::ascii_tolower(word[0]);
  const uint64_t value = ParseNumber(word.substr(2)).value_or(UINT64_MAX);
  const size_t fastest = std::bit_width(value) - 1;
  const auto wide = mad::LinkRate::Parse(absl::StrCat(value, "xSDR"));
  if (key == 'w' && wide) {
    rate.lanes = wide->lanes;
  } else if (key == 's' && fastest < kSpeeds.size()) {
    if (rate.speed <= kQdr) rate.speed = kSpeeds[fastest];
  } else if (key == 'e' && fastest < kExtendedSpeeds.size()) {
    rate.speed = kExtendedSpeeds[fastest];
  } else if (key != 'e' || value != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(word), "' is no link width or speed"));
  }
  return absl::OkStatus();
}

bool IsIbsimOption(absl::string_view word) {
  return word.size() >= 2 && word[1] == '=' && absl::StrContains("wseWSE", word[0]);
}

class CommentParser {
 public:
  explicit CommentParser(absl::string_view text) : scanner_(text) {}

  absl::StatusOr<RecordComment> Run() {
    while (!scanner_.done()) {
      if (scanner_.Take("#")) continue;
      WEFT_RETURN_IF_ERROR(scanner_.rest().front() == '"' ? TakeDescription() : TakeWord());
    }
    return comment_;
  }

 private:
  absl::Status TakeDescription() {
    comment_.description = scanner_.TakeDescription('"');
    if (comment_.description) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the description has no closing quote; is the line cut short or wrapped?");
  }

  absl::Status TakeWord() {
    const absl::string_view word = scanner_.TakeWord();
    if (absl::EqualsIgnoreCase(word, "lid")) return TakeLid();
    if (absl::EqualsIgnoreCase(word, "lmc")) return TakeLmc();
    if (LooksLikeRate(word)) {
      comment_.rate = mad::LinkRate::Parse(word);
      rate_is_spelt_out_ = true;
      if (comment_.rate) return absl::OkStatus();
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown link rate '", Printable(word), "'; expected a width and speed such as 4xEDR"));
    }
    // `ibnetdiscover -f` repeats the rate under the same keys, with another meaning of w.
    if (!IsIbsimOption(word) || rate_is_spelt_out_) return absl::OkStatus();
    comment_.rate = comment_.rate.value_or(mad::LinkRate());
    return ApplyIbsimOption(word, *comment_.rate);
  }

  absl::Status TakeLid() {
    WEFT_ASSIGN_OR_RETURN(const Lid lid, CheckedLid(ParseNumber(scanner_.TakeWord())));
    (comment_.description ? comment_.lid_after : comment_.lid_before) = lid;
    return absl::OkStatus();
  }

  absl::Status TakeLmc() {
    const uint64_t lmc = ParseNumber(scanner_.TakeWord()).value_or(UINT64_MAX);
    if (lmc > kMaxLmc) return absl::InvalidArgumentError("expected an LMC from 0 to 7");
    comment_.lmc = lmc;
    return absl::OkStatus();
  }

  LineScanner scanner_;
  RecordComment comment_;
  bool rate_is_spelt_out_ = false;
};

}  // namespace

absl::StatusOr<RecordComment> ParseRecordComment(absl::string_view text) {
  return CommentParser(text).Run();
}

}  // namespace weft::fabric
