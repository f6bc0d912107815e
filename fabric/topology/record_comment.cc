#include "fabric/topology/record_comment.h"

#include <algorithm>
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

bool IsBareWidth(absl::string_view word) {
  LineScanner scanner(word);
  return scanner.TakeDecimal().value_or(0) != 0 && scanner.Take("x") && scanner.done();
}

// What the tools print beside the words that we read.
bool IsFiller(absl::string_view word) {
  constexpr std::array kFillers = {"base", "enhanced", "port", "(scp)"};
  return std::ranges::count(kFillers, word) != 0 || ParseNumber(word) ||
         (word.size() > 2 && word[1] == '=');
}

class CommentParser {
 public:
  CommentParser(absl::string_view text, Author author) : scanner_(text), author_(author) {}

  absl::StatusOr<RecordComment> Run() {
    while (!scanner_.done()) {
      if (scanner_.Take("#")) continue;
      const bool describes = scanner_.rest().front() == '"' && !is_prose();
      WEFT_RETURN_IF_ERROR(describes ? TakeDescription() : TakeWord());
    }
    return comment_;
  }

  bool rate_is_spelt_out() const { return rate_is_spelt_out_; }
  bool has_other_words() const { return has_other_words_; }

 private:
  bool is_prose() const { return author_ == Author::kPerson && has_other_words_; }

  absl::Status TakeDescription() {
    comment_.description = scanner_.TakeDescription('"');
    if (comment_.description) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the description has no closing quote; is the line cut short or wrapped?");
  }

  absl::Status TakeWord() {
    absl::string_view word = scanner_.TakeWord();
    const bool is_by_tool = author_ == Author::kTool;
    if (is_by_tool || LineScanner(scanner_).TakeDecimal()) {
      if (absl::EqualsIgnoreCase(word, "lid")) return TakeLid();
      if (absl::EqualsIgnoreCase(word, "lmc")) return TakeLmc();
    }
    if (is_by_tool && scanner_.done() && IsBareWidth(word)) {
      return absl::InvalidArgumentError("the link has no speed; is the line cut short?");
    }
    if (!is_by_tool) word = word.substr(0, word.find_last_not_of(",;.") + 1);
    const bool is_rate = is_by_tool || scanner_.done() ? LooksLikeRate(word)
                                                       : !is_prose() && mad::LinkRate::Parse(word);
    if (is_rate) return TakeRate(word);
    // `ibnetdiscover -f` repeats the rate under the same keys, with another meaning of w.
    if (IsIbsimOption(word) && !rate_is_spelt_out_) {
      comment_.rate = comment_.rate.value_or(mad::LinkRate());
      return ApplyIbsimOption(word, *comment_.rate);
    }
    has_other_words_ |= !IsFiller(word);
    return absl::OkStatus();
  }

  absl::Status TakeRate(absl::string_view word) {
    comment_.rate = mad::LinkRate::Parse(word);
    rate_is_spelt_out_ = true;
    if (comment_.rate) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("unknown link rate '", Printable(word),
                                                   "'; expected a width and speed such as 4xEDR"));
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
  const Author author_;
  RecordComment comment_;
  bool has_other_words_ = false;
  bool rate_is_spelt_out_ = false;
};

}  // namespace

absl::StatusOr<RecordComment> ParseRecordComment(absl::string_view text, Author author) {
  return CommentParser(text, author).Run();
}

bool IsRestOfComment(absl::string_view line) {
  CommentParser parser(line, Author::kTool);
  const absl::StatusOr<RecordComment> comment = parser.Run();
  if (!comment.ok()) return false;
  // The oldest dumps have a description with no quotes before this.
  if (absl::StrContains(line, "port 0 lid ")) return true;
  return !parser.has_other_words() &&
         (comment->description || comment->lid_before != Lid() || absl::StrContains(line, "lmc ") ||
          parser.rate_is_spelt_out());
}

}  // namespace weft::fabric
