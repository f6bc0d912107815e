#include "scenarios/language/arguments.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "scenarios/language/syntax.h"

namespace weft::scenarios {
namespace {

// A number as the wire has it, so that a GUID can fill a REJ's ARI.
std::vector<uint8_t> WireBytes(const mad::FieldValue& value) {
  if (!value.field.holds_number()) return value.bytes;
  std::vector<uint8_t> bytes((value.field.bit_width + 7) / 8);
  mad::WriteBits(bytes.data(), 0, bytes.size() * 8, value.number);
  return bytes;
}

}  // namespace

bool Argument::Is(absl::string_view keyword) const {
  return value_ != nullptr && !value_->quoted() && absl::EqualsIgnoreCase(value_->text(), keyword);
}

bool Argument::is_reference() const {
  return value_ != nullptr && !value_->quoted() && absl::StartsWith(value_->text(), "$");
}

std::optional<mad::FieldValue> Argument::Referenced() const {
  if (!is_reference()) return std::nullopt;
  absl::StatusOr<mad::FieldValue> value = owner_.scope().Resolve(value_->text().substr(1));
  if (value.ok()) return *std::move(value);
  if (absl::IsNotFound(value.status())) owner_.missing_id_ = value.status();
  owner_.Fail(value.status().message());
  return std::nullopt;
}

std::string Argument::Text() const { return value_ != nullptr ? value_->text() : ""; }

uint64_t Argument::Number(unsigned bits, uint64_t fallback) const {
  if (value_ == nullptr) return fallback;
  return Field(mad::MadField<uint64_t>(label_.c_str(), mad::Byte(0), mad::Bits(bits))).number;
}

uint64_t Argument::NumberBetween(uint64_t low, uint64_t high, uint64_t fallback) const {
  if (value_ == nullptr) return fallback;
  const uint64_t number = Number(64);
  if (number >= low && number <= high) return number;
  if (is_reference()) return std::clamp(number, low, high);
  owner_.Fail(absl::StrFormat("%s takes %d to %d, not %d", label_, low, high, number));
  return low;
}

Duration Argument::Time(Duration fallback) const {
  if (value_ == nullptr) return fallback;
  return owner_.ValueOr(ParseDuration(value_->text()), fallback);
}

std::vector<uint8_t> Argument::Bytes() const {
  if (value_ == nullptr) return {};
  if (const std::optional<mad::FieldValue> source = Referenced()) {
    // Private data arrives at its field's full length; the padding was never part of it.
    std::vector<uint8_t> bytes = WireBytes(*source);
    if (source->field.notation == mad::Notation::kBytes)
      bytes.resize(mad::WithoutPadding(bytes).size());
    return bytes;
  }
  return owner_.ValueOr(mad::ParseBytes(value_->text(), value_->quoted()), {});
}

size_t Argument::Choice(absl::Span<const absl::string_view> choices, size_t fallback) const {
  if (value_ == nullptr) return fallback;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (absl::EqualsIgnoreCase(value_->text(), choices[index])) return index;
  }
  const std::vector<std::string> names(choices.begin(), choices.end());
  std::string hint = DidYouMean(value_->text(), names);
  if (hint.empty()) hint = absl::StrCat("; there are ", absl::StrJoin(choices, ", "));
  const char* relation = absl::EndsWith(label_, "=") ? "' is no value of " : "' is not ";
  owner_.Fail(absl::StrCat("'", Printable(value_->text()), relation, label_, hint));
  return fallback;
}

mad::FieldValue Argument::Field(const mad::FieldSpec& field) const {
  mad::FieldValue value = mad::FieldValue::Read(field, mad::Mad());
  if (value_ == nullptr) return value;
  if (!is_reference()) {
    return owner_.ValueOr(mad::FieldValue::Parse(field, value_->text(), value_->quoted()), value);
  }
  const std::optional<mad::FieldValue> source = Referenced();
  if (!source) return value;
  const bool fits_kind = field.notation == mad::Notation::kBytes ||
                         (field.holds_number() ? source->field.holds_number()
                                               : source->field.notation == mad::Notation::kGid);
  if (!fits_kind) {
    owner_.Fail(absl::StrCat(Text(), " is not the kind of value that ", field.name, " takes"));
  } else if (source->field.bit_width > field.bit_width &&
             source->field.notation != mad::Notation::kBytes) {
    owner_.Fail(absl::StrFormat("%s has %d bits, too wide for %s, which has %d", Text(),
                                source->field.bit_width, field.name, field.bit_width));
  } else if (field.holds_number()) {
    value.number = source->number;
  } else if (const std::vector<uint8_t> bytes = Bytes(); bytes.size() <= value.bytes.size()) {
    std::copy(bytes.begin(), bytes.end(), value.bytes.begin());
  } else {
    owner_.Fail(absl::StrFormat("%s is too wide for %s", Text(), field.name));
  }
  return value;
}

NodeId Argument::Node() const {
  if (value_ == nullptr) return {};
  const fabric::NodeNames& names = owner_.scope().node_names();
  if (!is_reference()) return owner_.ValueOr(names.Find(value_->text()), NodeId());
  const Guid guid(Number(64));
  // While checking, a captured GUID is not known yet.
  if (!owner_.scope().running()) return {};
  return owner_.ValueOr(names.Find(FormatGuid(guid)), NodeId());
}

Place Argument::AnyPlace() const {
  const std::string text = Text();
  const size_t colon = text.rfind(':');
  const fabric::NodeNames& names = owner_.scope().node_names();
  if (colon == std::string::npos || names.Lookup(text)) return {Node()};
  const absl::StatusOr<NodeId> node = names.Find(text.substr(0, colon));
  if (!node.ok()) return {owner_.ValueOr(node, NodeId())};

  const fabric::NodeSpec& spec = owner_.scope().topology().node(*node);
  const uint64_t lowest = spec.is_switch() ? 0 : 1;
  const uint64_t port = ParseNumber(text.substr(colon + 1)).value_or(UINT64_MAX);
  if (port >= lowest && port <= spec.port_count()) return {*node, static_cast<PortNumber>(port)};
  owner_.Fail(absl::StrFormat("%s has no port '%s'; its last is %d", Printable(names[*node]),
                              Printable(text.substr(colon + 1)), spec.port_count()));
  return {*node};
}

Place Argument::EndPlace() const {
  Place place = AnyPlace();
  if (owner_.scope().topology().node(place.node).is_switch() && place.port.value_or(0) != 0) {
    owner_.Fail("on a switch, only port 0 sends and receives");
    place.port = 0;
  }
  return place;
}

fabric::PortRef Argument::CabledPort() const {
  const Place place = AnyPlace();
  if (value_ == nullptr) return {};
  if (!place.port) {
    owner_.Fail(absl::StrCat("'", Printable(Text()), "' names no port; write NODE:PORT"));
    return {};
  }
  const fabric::PortRef port{place.node, *place.port};
  if (!owner_.scope().topology().port(port).peer) {
    owner_.Fail(absl::StrCat(Printable(Text()), " has no cable"));
  }
  return port;
}

IdSelector Argument::AnyId() const {
  IdSelector fallback{.root = owner_.placeholder_id()};
  if (value_ == nullptr) return fallback;
  return owner_.ValueOr(owner_.scope().Select(value_->text()), fallback);
}

IdSelector Argument::LiveId() const {
  IdSelector id = AnyId();
  const bool destroyed = id.path.empty() && id.root->destroyed_on_line != 0;
  if (const int line = destroyed ? id.root->destroyed_on_line : id.root->lost_on_line; line != 0) {
    owner_.Fail(absl::StrCat("'", id.text, "' is gone since line ", line,
                             ", so only 'expect' may name it; use a new name"));
  }
  return id;
}

Arguments::Arguments(const proto::Statement& statement, int verb_words, Scope& scope)
    : statement_(statement),
      scope_(scope),
      next_word_(verb_words),
      option_read_(statement.options_size()) {
  for (int i = 0; i < verb_words; ++i) {
    absl::StrAppend(&verb_, i == 0 ? "" : " ", statement.words(i).text());
  }
}

int Arguments::line() const { return static_cast<int>(statement_.line()); }

std::string Arguments::UnreadText() const {
  proto::Statement rest;
  for (int i = next_word_; i < statement_.words_size(); ++i)
    *rest.add_words() = statement_.words(i);
  for (int i = 0; i < statement_.options_size(); ++i) {
    if (!option_read_[i]) *rest.add_options() = statement_.options(i);
  }
  return std::string(absl::StripLeadingAsciiWhitespace(PrintStatement(rest)));
}

Argument Arguments::Word(const char* what) {
  if (next_word_ < statement_.words_size()) return {*this, what, &statement_.words(next_word_++)};
  Fail(absl::StrCat("'", verb_, "' needs ", what));
  return {*this, what, nullptr};
}

bool Arguments::SkipWord(absl::string_view keyword) {
  if (next_word_ == statement_.words_size()) return false;
  if (!Argument(*this, "", &statement_.words(next_word_)).Is(keyword)) return false;
  ++next_word_;
  return true;
}

Argument Arguments::Option(absl::string_view key) {
  keys_asked_.push_back(key);
  for (int i = 0; i < statement_.options_size(); ++i) {
    if (statement_.options(i).key() != key) continue;
    option_read_[i] = true;
    return {*this, absl::StrCat(key, "="), &statement_.options(i).value()};
  }
  return {*this, "", nullptr};
}

Argument Arguments::Required(absl::string_view key) {
  Argument argument = Option(key);
  if (!argument && mistake_.empty() && missing_key_.empty()) missing_key_ = std::string(key);
  return argument;
}

std::optional<std::string> Arguments::Path(absl::string_view key) {
  const Argument name = Option(key);
  if (!name) return std::nullopt;
  return scope_.PathOf({line(), std::string(key)}, name.Text());
}

std::vector<mad::FieldValue> Arguments::Fields(const mad::MadType& type, absl::string_view prefix) {
  std::vector<mad::FieldValue> values;
  for (int i = 0; i < statement_.options_size(); ++i) {
    const proto::Option& option = statement_.options(i);
    absl::string_view name = option.key();
    if (option_read_[i] || !absl::ConsumePrefix(&name, prefix)) continue;
    const absl::StatusOr<mad::FieldSpec> field = type.FindField(name);
    if (field.ok()) {
      option_read_[i] = true;
      values.push_back(Argument(*this, option.key(), &option.value()).Field(*field));
    } else if (!prefix.empty() || absl::StartsWith(name, "byte.")) {
      Fail(field.status().message());
    } else if (mistake_.empty()) {
      std::vector<std::string> known = KeysAsked();
      for (const mad::FieldSpec& spec : type.fields()) known.emplace_back(spec.name);
      mistake_ = absl::StrCat(type.name(), " has no field '", name, "'", DidYouMean(name, known));
    }
  }
  return values;
}

std::vector<std::string> Arguments::KeysAsked() const {
  std::vector<std::string> keys;
  for (const absl::string_view key : keys_asked_) {
    if (std::ranges::find(keys, key) == keys.end()) keys.emplace_back(key);
  }
  return keys;
}

void Arguments::Fail(absl::string_view cause) {
  // After a missing key, the fallback that stood in for it causes mistakes that are not the user's.
  if (mistake_.empty() && missing_key_.empty()) mistake_ = std::string(cause);
}

absl::Status Arguments::Finish() const {
  if (!missing_id_.ok()) return missing_id_;
  if (!mistake_.empty()) return absl::InvalidArgumentError(mistake_);
  if (next_word_ < statement_.words_size()) {
    return absl::InvalidArgumentError(absl::StrCat("'", verb_, "' has a word too many: '",
                                                   Printable(statement_.words(next_word_).text()),
                                                   "'"));
  }
  for (int i = 0; i < statement_.options_size(); ++i) {
    if (option_read_[i]) continue;
    const std::string& key = statement_.options(i).key();
    const std::vector<std::string> known = KeysAsked();
    std::string hint = DidYouMean(key, known);
    if (hint.empty() && !known.empty()) {
      hint = absl::StrCat("; it takes ", absl::StrJoin(known, "=, "), "=");
    }
    return absl::InvalidArgumentError(absl::StrCat("'", verb_, "' has no key '", key, "'", hint));
  }
  if (!missing_key_.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("'", verb_, "' needs ", missing_key_, "="));
  }
  return absl::OkStatus();
}

}  // namespace weft::scenarios
